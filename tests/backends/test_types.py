"""Every type but cpu arrives in Pyroscope, under its documented name and with its own values."""

import time
from collections import Counter

import pytest

from harness import WICK, burn, run
from pprof import Profile

from .test_real_servers import pyroscope  # noqa: F401

HEAP = ["alloc_objects:count", "alloc_space:bytes", "inuse_objects:count", "inuse_space:bytes"]
# The names in docs/backends.md, by profile type and sample type.
NAMES = {
    ("offcpu", "offcpu"): "offcpu:offcpu:nanoseconds::",
    ("wall", "wall"): "wall:wall:nanoseconds:wall:nanoseconds",
    ("lock", "contentions"): "mutex:contentions:count:contentions:count",
    ("lock", "delay"): "mutex:delay:nanoseconds:contentions:count",
    ("holder", "releases"): "lock_holder:releases:count:releases:count",
    ("holder", "holder"): "lock_holder:holder:nanoseconds:releases:count",
    ("event", "events"): "perf_event:events:count:events:count",
    ("syscall", "calls"): "syscall:calls:count:calls:count",
    ("syscall", "syscall"): "syscall:syscall:nanoseconds:calls:count",
    ("faults", "faults"): "faults:faults:count:faults:count",
    **{("heap", kind.split(":")[0]): f"memory:{kind}:space:bytes" for kind in HEAP},
}
OWN_LABELS = {
    "offcpu": {"state": "sleep"},
    "wall": {"state": "sleep"},
    "lock": {"lock": "user"},
    "syscall": {"syscall": "futex"},
}


def by_otlp(name):
    """There Pyroscope names a type after its period."""
    _, *rest = name.split(":")
    return ":".join([rest[2], *rest]) if rest[2] else "off_cpu:off_cpu:nanoseconds::"


def kept(agent, kind, sample_type, labels):
    output = agent.data_dir.parent / "kept.pb.gz"
    result = run(WICK, "query", "--data-dir", agent.data_dir, "--profile", kind, "-o", output)
    assert result.returncode == 0, result.stderr
    stacks = Counter()
    for sample in Profile.read(output).where(**labels):
        stacks[tuple(frame.name for frame in reversed(sample.frames))] += sample.values[sample_type]
    return +stacks


@pytest.mark.parametrize(
    ("flag", "protocol"), [("pyroscope", "http"), ("otlp", "http"), ("otlp", "grpc")]
)
def test_each_type_arrives_with_its_stacks_and_values(
    pyroscope,  # noqa: F811
    make_agent,
    spawn,
    build,
    flag,
    protocol,
):
    """In one window, so that what is in use is the same however a server joins windows."""
    start_ns, case = time.time_ns(), f"{flag}-{protocol}"
    target = spawn(build("every_type.c", "-fno-builtin"))
    types = ["--profile", "offcpu,wall,lock,syscall,faults,heap", "--event", "context-switches"]
    route = [f"--{flag}", pyroscope.url, f"--{flag}-protocol", protocol, "--label", f"case={case}"]
    timing = ["--interval", "1m", "--shutdown-timeout", "1m", "--push-concurrency", "16"]
    agent = make_agent(*types, *route, *timing, "--history", targets=[target]).start()
    burn(target.pid, 0.3)
    agent.stop()
    assert "warning" not in agent.log
    series = {"service_name": "every_type", "case": case}
    for (kind, sample_type), name in NAMES.items():
        name = by_otlp(name) if flag == "otlp" else name
        for labels in [{}, OWN_LABELS[kind]] if kind in OWN_LABELS else [{}]:
            expected = kept(agent, kind, sample_type, labels)
            assert expected, f"the workload has no {sample_type} with {labels}"
            found = pyroscope.totals(name, series | labels, start_ns, time.time_ns())
            assert +found == expected, (name, labels)
