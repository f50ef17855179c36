"""Locks, system calls, faults, perf events and the heap, on each kernel."""

import re

import pytest

from cross import build_program
from images import CHECKOUT
from recording import record
from test_loading import NAMING, SAMPLING, as_nobody, sysctl

MIB = 1 << 20


@pytest.fixture(scope="session", autouse=True)
def workloads(booted):
    for name in ("heap", "locks", "kernel_events"):
        source, output = CHECKOUT / f"tests/workloads/{name}.c", booted.exchange / name
        build_program(booted.kernel.architecture, source, output, "-O2", "-fno-builtin", "-pthread")
        booted.run(f"cp /exchange/{name} /run/bin")


def total(recording, pattern):
    return len(recording.stacks.matching(pattern))


def test_a_lock_has_its_waiter_and_its_holder(guest):
    work = "-- sh -c 'locks mutex 20 50000 >/exchange/waited'"
    waiters = record(guest, f"--profile lock {work}")
    measured = int((guest.exchange / "waited").read_text())
    assert total(waiters, ";run_waiter;wait_for_lock;") == pytest.approx(measured, rel=0.15)
    assert not waiters.stacks.matching("idle_on_").without(r"_\[k\]")
    assert ("no tracepoints for its own locks" in waiters.messages) == (
        guest.kernel.version == "5.10"
    )
    holders = record(guest, f"--profile holder {work}")
    assert total(holders, "_start;.*;hold_lock;") > 0.7 * len(holders.stacks), holders.stacks


def test_kernel_locks(guest):
    if guest.kernel.version == "5.10":
        pytest.skip("Linux 5.19 added the tracepoints")
    stacks = record(guest, "--profile lock -- locks kernel 5 0").stacks
    stacks.expect(r";map_and_unmap;.*;\w*rwsem\w*_\[k\]$")
    assert not stacks.matching("bpf_")


def test_system_calls(guest):
    recording = record(guest, "--profile syscall --buffer-size 128MiB -- kernel_events calls 10")
    assert total(recording, "_start;.*;sleep_briefly;") > 10 * 1_000_000
    recording.stacks.expect("_start;.*;call_often;syscall$")
    assert b"getppid" in recording.profile


def test_faults(guest):
    recording = record(guest, "--profile faults --buffer-size 32MiB -- kernel_events faults 10")
    assert total(recording, "_start;.*;touch_much$") == pytest.approx(3000, rel=0.25)


def test_a_software_event(guest):
    recording = record(guest, "--event context-switches -- kernel_events calls 30")
    recording.stacks.expect("_start;.*;sleep_briefly;.*schedule", at_least=20)


def test_each_allocation_counts_once(guest):
    stacks = record(guest, "--profile heap -- heap forms 2").stacks
    in_use = {}
    for stack, count in stacks.matching("^heap;_start;").counts.items():
        site = stack.rpartition(";")[2]
        in_use[site] = in_use.get(site, 0) + count / MIB
    plain = "malloc calloc realloc_of_nothing aligned_alloc memalign posix_memalign valloc"
    expected = {f"by_{name}": 2 for name in plain.split()}
    assert in_use == {**expected, "by_growing": 4, "before_failing": 4}, stacks


@pytest.mark.parametrize("scenario", ["threads", "sandboxed"])
def test_the_heap_of_threads_and_under_seccomp(guest, scenario):
    # Emulated CPUs crash threads that hit uprobes at once: see docs/development.md.
    work = f"${{EMULATED:+taskset 1}} heap {scenario} 40"
    recording = record(guest, f"--profile heap --heap-sample 1KiB -- {work}")
    assert total(recording, ";leak$") == 40 * 32768
    assert not total(recording, ";churn$")


def test_an_agent_that_has_dropped_its_privileges_sets_probes(guest):
    prefix = as_nobody([*SAMPLING, *NAMING, "sys_admin"])
    script = f"""
        cd /tmp; rm -rf agent requests; mkfifo requests; install -d -o 65534 agent
        heap on_request 3 <requests >answers & target=$!
        exec 3>requests
        {prefix} wick agent --profile heap,faults -p $target --data-dir agent --listen off \\
            --interval 2s 2>messages 3>&- & wick=$!
        until [ $(sort -u answers | wc -l) = 2 ] || ! kill -0 $wick; do echo >&3; sleep 0.5; done
        sleep 2; echo leak >&3; sleep 3
        grep CapEff /proc/$wick/status
        kill $wick; wait $wick; exec 3>&-
        cat messages
        wick query --data-dir agent --profile heap --sample-type alloc_space -o - --format folded
    """
    with sysctl(guest, "perf_event_paranoid", 3):
        output = guest.run(f"({script})").stdout
    assert re.search(rf";leak {3 * MIB}$", output, re.MULTILINE), output
    has_admin = bool(int(re.search(r"CapEff:\s+(\w+)", output)[1], 16) >> 21 & 1)
    assert has_admin == ("keeping CAP_SYS_ADMIN" in output)
    assert has_admin == (guest.kernel.version in ("5.10", "6.1"))
