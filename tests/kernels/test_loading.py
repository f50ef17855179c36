"""wick starts where it can, and says in one line why it cannot."""

import re
from contextlib import contextmanager
from dataclasses import replace

import pytest

from images import CHECKOUT
from qemu import Guest
from recording import paused, record, record_with, while_recording

ALL_TYPES = "cpu,offcpu,lock,syscall,faults,heap,event"
SAMPLING = ["bpf", "perfmon"]
NAMING = ["sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog"]


def as_nobody(capabilities, locked_memory="unlimited"):
    """A prefix for a command."""
    names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    sets = f"--inh-caps={names} --ambient-caps={names} --bounding-set={names}"
    user = "--reuid=65534 --regid=65534 --clear-groups"
    return f"env HOME=/tmp prlimit --memlock={locked_memory} setpriv {user} {sets}"


@contextmanager
def sysctl(guest, name, value):
    before = guest.run(f"cat /proc/sys/kernel/{name}; echo {value} >/proc/sys/kernel/{name}").stdout
    try:
        yield
    finally:
        guest.run(f"echo {before.strip()} >/proc/sys/kernel/{name}")


def refusal(guest, prefix=""):
    """The one message with which both `record` and `check` fail."""
    messages = set()
    for command in ("record -d 1s -o /tmp/refused.folded", "check"):
        result = guest.run(f"{prefix} wick {command}", check=False)
        assert result.status == 1, result
        assert len(result.stderr.splitlines()) == 1, result.stderr
        messages.add(result.stderr)
    guest.run("test ! -e /tmp/refused.folded")
    assert len(messages) == 1
    return messages.pop()


def test_every_program_loads(guest, record_property):
    sources = "".join(path.read_text() for path in (CHECKOUT / "bpf").rglob("*.[ch]"))
    programs = set(re.findall(r"^SEC\(.*\)\s+int (?:BPF_\w+\()?(\w+)", sources, re.MULTILINE))
    for where, prefix in (("", ""), (" in a PID namespace", "unshare --pid --fork --mount-proc")):
        report = guest.run(f"{prefix} wick check --profile {ALL_TYPES}").stdout
        counts = dict(re.findall(r"(\w+): (\d+) instructions verified$", report, re.MULTILINE))
        for name, count in counts.items():
            record_property(guest.kernel.name, f"{int(count):9,} instructions  {name}{where}")
        # The tracepoints for the kernel's locks came with Linux 5.19.
        lacking = {name for name in programs if name.endswith("_kernel_lock")}
        assert set(counts) == programs - (lacking if guest.kernel.version == "5.10" else set())
        assert all(0 < int(count) < 500_000 for count in counts.values())


def test_hidden_kernel_addresses_cost_only_kernel_names(guest):
    with sysctl(guest, "kptr_restrict", 2):
        recording = record(guest, "-- chains kernel 1000")
    assert recording.messages.count("kptr_restrict") == 1, recording.messages
    recording.stacks.expect(r"^chains;_start;.*;inner;read_zeros;.*_\[k\]")
    assert not recording.stacks.matching("vfs_read")


def test_lockdown_is_named(machine):
    with Guest(replace(machine, kernel_arguments="lockdown=confidentiality")) as guest:
        assert "locked down" in refusal(guest)
        guest.run("mount -t securityfs none /sys/kernel/security")
        assert "locked down" in refusal(guest)


def test_missing_btf_is_named(guest):
    hide = """unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf && exec "$@"' -"""
    assert "CONFIG_DEBUG_INFO_BTF" in refusal(guest, hide)


@pytest.mark.parametrize("paranoia", [2, 3])
@pytest.mark.parametrize("held", [[], ["bpf"], ["perfmon"]], ids=["none", "bpf", "perfmon"])
def test_missing_capability_is_named(guest, held, paranoia):
    with sysctl(guest, "perf_event_paranoid", paranoia):
        named = re.findall(r"CAP_(\w+)", refusal(guest, as_nobody(held + NAMING)))
    assert {name.lower() for name in named} == set(SAMPLING) - set(held)


def test_perf_event_paranoid_is_named(guest):
    with sysctl(guest, "perf_event_paranoid", 3):
        message = refusal(guest, as_nobody(SAMPLING + NAMING))
    assert "perf_event_paranoid" in message
    assert "CAP_SYS_ADMIN" in message


def test_locked_memory_limit_is_named_where_it_counts(guest):
    prefix = as_nobody(SAMPLING + NAMING, locked_memory=65536)
    with sysctl(guest, "perf_event_paranoid", 2):
        # Later kernels charge BPF maps to the cgroup instead.
        if guest.kernel.version == "5.10":
            assert "LimitMEMLOCK" in refusal(guest, prefix)
        else:
            guest.run(f"{prefix} wick record -o /tmp/limited.folded -- chains leaf 500")


def test_missing_capabilities_for_naming_are_limits(guest):
    with sysctl(guest, "perf_event_paranoid", 2):
        report = guest.run(f"{as_nobody(SAMPLING)} wick check").stdout
    assert {name.lower() for name in re.findall(r"limited.*CAP_(\w+)", report)} == set(NAMING)


def test_minimal_capabilities_name_another_users_deleted_program(guest):
    work = "kill -CONT $secret; wait $secret"
    script = paused("secret", "kernel 2000") + "rm /tmp/secret"
    script += while_recording("--pid $secret", work, prefix=as_nobody(SAMPLING + NAMING))
    with sysctl(guest, "perf_event_paranoid", 2):
        stacks = record_with(guest, script).stacks
    stacks.expect(r"^secret;_start;.*;read_zeros;.*;vfs_read_\[k\]")
