"""Long-running programs reach the root in 99.9% of samples, and in no fewer than with perf."""

import os
import re

import pytest

from harness import WORKLOADS, burn, run

SECONDS = 1.5
# What perf's outermost frame is called when it did get there. In Go it may go on past the root.
PERF_ROOT = re.compile(r"\s(_start|_*(GI_*)?clone3?|thread_start|runtime\.(goexit|mstart|mcall))\b")


@pytest.fixture(params=["C", "C++", "Rust", "Go"])
def command(request, build, tmp_path):
    """Runs for about as many seconds as it is given."""
    program = tmp_path / "busy"
    if request.param == "C":
        return lambda seconds: [build("frames.c"), "formats_text", seconds]
    if request.param == "C++":
        return lambda seconds: [build("busy.cc", compiler="g++"), seconds]
    if request.param == "Rust":
        run("rustc", "--edition=2021", "-O", "-o", program, WORKLOADS / "busy.rs", check=True)
        return lambda seconds: [program, int(seconds * 2000)]
    # perf walks no Go program that has no C in it.
    options = {"cwd": WORKLOADS / "go_frames", "env": {**os.environ, "CGO_ENABLED": "1"}}
    run("go", "build", "-buildvcs=false", "-o", program, check=True, **options)
    return lambda seconds: [program, 0.2, *["compute", "allocate", "chat"] * round(seconds / 0.6)]


def perf_whole_share(command, folder):
    """Of the samples after the first tenth, since wick too is spared the program's start."""
    data = folder / "perf.data"
    flags = ["-e", "cpu-clock:u", "-F", "499", "--call-graph", "dwarf,65528", "--no-buildid"]
    run("perf", "record", *flags, "-o", data, "--", *command, check=True)
    script = run("perf", "script", "--no-inline", "-F", "ip,sym", "-i", data, check=True).stdout
    stacks = [stack for stack in script.split("\n\n") if stack.strip()]
    assert len(stacks) >= 50
    stacks = stacks[len(stacks) // 10 :]
    return sum(bool(PERF_ROOT.search(stack)) for stack in stacks) / len(stacks)


def test_long_running_program(command, spawn, start_record, tmp_path):
    process = spawn(*command(600))
    burn(process.pid, 0.1)
    recording = start_record("--buffer-size", "64MiB", "--pid", process.pid, frequency=2999)
    burn(process.pid, SECONDS)
    profile = recording.stop()
    process.kill()
    perf_share = perf_whole_share(command(0.6), tmp_path)
    print(f"wick {profile.whole_share:.2%} of {profile.total}, perf {perf_share:.2%}")
    assert profile.total >= 3000
    assert perf_share > 0
    assert profile.whole_share >= 0.999, profile.describe_cut()
    # perf's few samples cannot show a fault that wick meets once or twice in thousands.
    assert profile.whole_share >= perf_share - 3 / profile.total, profile.describe_cut()
