"""Runs the workloads of tests/workloads/ruby, and reads their frames."""

import os
from pathlib import Path
from typing import Any

from harness import WORKLOADS, wait_until

SCRIPTS = WORKLOADS / "ruby"


def measure(start_record: Any, folder: Path, *command: Any, flags: tuple[str, ...] = ()) -> Any:
    """The samples taken after wick has found the interpreter."""
    signal = folder / "start"
    signal.unlink(missing_ok=True)
    environment = {**os.environ, "START_FILE": str(signal), "LC_ALL": "C.UTF-8"}
    # Ruby's stacks are large, and the ring must outlast a stall of the agent.
    room = "256MiB" if "--table-memory" in flags else "64MiB"
    arguments = ("--log-level", "debug", "--buffer-size", room, *flags, "--", *command)
    recording = start_record(*arguments, frequency=1999, env=environment)

    def is_decided() -> bool:
        log = recording.log.read_text()
        assert "only native frames" not in log and recording.process.poll() is None, log
        return "reading the ruby frames" in log

    wait_until(is_decided, "wick to find the interpreter")
    signal.touch()
    profile = recording.wait()
    return profile.where(lambda each: each.labels["comm"].startswith(("measured", "worker")))


def is_ruby(frame: Any) -> bool:
    return bool(frame.module.endswith("ruby]"))


def ruby_frames(sample: Any) -> list[Any]:
    return [frame for frame in sample.frames if is_ruby(frame)]


def names(sample: Any) -> list[str]:
    return [frame.name for frame in ruby_frames(sample)]


def write_chain(path: Path) -> list[tuple[str, int]]:
    """A script of 100 methods that call each other, through C after the 50th; and their lines."""
    lines = [f'require "{SCRIPTS}/burn"', "require ARGV.fetch(1)", "class Chain"]
    frames = []
    for step in range(100):
        call = {49: "Native.enter(self)", 99: "spin"}.get(step, f"step_{step + 1}")
        # Some methods are long enough for each part of a table of lines, one too long to be sent.
        padding = {7: 30, 8: 300, 9: 2000}.get(step, step % 5)
        lines += [f"  def step_{step}", *["    @count = 1"] * padding, f"    {call}"]
        frames.append((f"Chain#step_{step}", len(lines)))
        lines += ["    @count = 2", "  end"]
    lines += ["end", "chain = Chain.new"]
    # A JIT takes a good while over the long ones.
    lines += ['File.write("/proc/self/comm", "warming")', "5.times { chain.step_0 }"]
    lines += ['File.write("/proc/self/comm", "measured")', "repeat { chain.step_0 }"]
    path.write_text("\n".join(lines) + "\n")
    return frames
