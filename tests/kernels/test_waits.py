"""Off-CPU profiles, whose stacks come by an interrupt and whose states by the scheduler's fields."""

import re

import pytest

from cross import build_program
from images import CHECKOUT
from recording import record, record_with

KEEP_STATES = "wick report /tmp/last.pb.gz --by state -o /tmp/last.folded"


@pytest.fixture(scope="session")
def waits(machine, booted):
    source, output = CHECKOUT / "tests/workloads/waits.c", booted.exchange / "waits"
    # The scheduler charges a thread from its wake-up, which under emulation is long before it runs.
    flags = ["-O2", "-pthread", "-DSHORT_SLEEP_US=3000"]
    build_program(machine.kernel.architecture, source, output, *flags)
    booted.run("cp /exchange/waits /run/bin")
    record(booted, "-- waits spin 1")  # So that it is indexed.


def record_waits(guest, arguments, before=""):
    """Nanoseconds by stack, each with its state; and what the program measured, in nanoseconds."""
    command = f"wick record --profile offcpu -F 49 -o /tmp/last.pb.gz {arguments} >/exchange/truth"
    stacks = record_with(guest, f"{before}\n{command}\n{KEEP_STATES}").stacks
    lines = re.findall(r"(\w+) ([\d.]+)", (guest.exchange / "truth").read_text())
    return stacks, {name: float(value) * 1e9 for name, value in lines}


def test_known_waits_have_their_stacks_and_states(guest, waits):
    stacks, truth = record_waits(guest, "-- waits known 8")
    for function in ("long_sleep", "short_sleep", "pipe_wait", "socket_wait", "first_spin"):
        found = len(stacks.matching(f";{function}(;|$)"))
        assert found == pytest.approx(truth[function], rel=0.1), f"{function} among {stacks}"
    for function, state in (
        ("long_sleep", "sleep"),
        ("pipe_wait", "pipe"),
        ("socket_wait", "network"),
    ):
        blocked = stacks.matching(f";{function};").without("state=runnable")
        assert len(blocked.matching(f"state={state};")) > 0.9 * len(blocked) > 0, blocked
    stacks.matching("state=pipe").expect(r"pipe_read_\[k\]")
    assert len(stacks.matching("thread moved on")) < 0.05 * len(stacks), stacks


def test_threads_that_were_blocked_all_along(guest, waits):
    start = """
        waits stuck 2 &
        until [ "$(cat /proc/$!/task/*/status | grep -c 'State:.S')" = 8 ]; do sleep 0.5; done
    """
    stacks, _ = record_waits(guest, "-d 1s -p $!; kill $!", start)
    stacks.expect_whole()
    stacks.expect(r"state=lock;.*;stuck_on_mutex;.*futex", at_least=9 * 10**8)
    stacks.expect(r"state=condition;.*;idle_in_pool;", at_least=18 * 10**8)
    stacks.expect(r"state=network;.*;socket_wait;", at_least=9 * 10**8)


def test_a_cpu_quota_is_told_from_a_busy_cpu(guest, waits):
    limit = """
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/limited
        echo 20000 100000 >/sys/fs/cgroup/limited/cpu.max
    """
    # Only once it runs: under emulation its start would use up the quota of several seconds.
    enter = "waits spin 7 & until grep -qs first_spinner /proc/$!/task/*/comm; do sleep 0.2; done"
    enter += "; echo $! >/sys/fs/cgroup/limited/cgroup.procs; wait"
    try:
        stacks, truth = record_waits(guest, f"-- sh -c '{enter}'", limit)
    finally:
        guest.run("cd /sys/fs/cgroup; rmdir limited; echo -cpu >cgroup.subtree_control")
    throttled = stacks.matching("state=throttled;.*;first_spin")
    assert len(throttled) == pytest.approx(truth["first_spin"], rel=0.2), stacks
