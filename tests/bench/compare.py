#!/usr/bin/python3
"""Runs profilers on the standard host, one after another, and prints what each costs and finds."""

import argparse
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from host import Cgroup, standard_host
from meter import Meter, bpf_statistics
from profilers import PROFILERS, Profiler
from stacks import Quality, judge

POLL_SECONDS = 0.1
CPUS = os.cpu_count() or 1
NOTES = """
CPU is the tool, its children and its BPF programs, as a share of the machine. The timer
interrupt, and perf's copying of stacks inside it, are charged to the workload and not counted.
What a tool does after it is stopped (perf script, printing maps, a last flush) is spread over
both phases. The cold start begins with the tool's cache empty. Memory is resident size, BPF maps
and perf rings, polled every 0.1 s. Stacks are those of the whole run, except for samples inside
exec and exit."""


@dataclass
class Phase:
    seconds: float
    cpu_ns: int
    workload_ns: int
    memory: list[int]


@dataclass
class Measurement:
    cold: Phase
    steady: Phase
    ending_ns: int
    meter: Meter
    quality: Quality

    def cpu_share(self, phase: Phase) -> float:
        ending = self.ending_ns / (self.cold.seconds + self.steady.seconds)
        return (phase.cpu_ns / phase.seconds + ending) / 1e9 / CPUS


class Run:
    """One profiler's processes, and the meter on them."""

    def __init__(self, profiler: Profiler, cgroup: Cgroup) -> None:
        self.profiler, self.cgroup, self.meter = profiler, cgroup, Meter(cgroup)
        self.log = profiler.folder / "log"

    def start(self, command: list[str]) -> None:
        command = self.cgroup.wrap(["env", "DEBUGINFOD_URLS=", *command])
        if self.profiler.runs_inside:
            command = self.profiler.host.wrap(command)
        with open(self.profiler.output, "w") as output, open(self.log, "w") as log:
            self.process = subprocess.Popen(command, stdout=output, stderr=log)

    def fail(self) -> None:
        name = type(self.profiler).__name__.lower()
        sys.exit(f"{name} ended with status {self.process.returncode}:\n{self.log.read_text()}")

    def watch(self, seconds: float) -> Phase:
        workload = self.profiler.host.cgroup
        start, cpu_ns, workload_ns = time.monotonic(), self.meter.cpu_ns(), workload.cpu_ns()
        memory = []
        while time.monotonic() < start + seconds:
            time.sleep(POLL_SECONDS)
            if self.process.poll() is not None:
                self.fail()
            memory.append(self.meter.poll())
        cpu_ns, workload_ns = self.meter.cpu_ns() - cpu_ns, workload.cpu_ns() - workload_ns
        return Phase(time.monotonic() - start, cpu_ns, workload_ns, memory)

    def interrupt(self) -> None:
        pid = self.process.pid
        if self.profiler.runs_inside:
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        os.kill(pid, signal.SIGINT)

    def wait(self) -> None:
        while self.process.poll() is None:
            self.meter.poll()
            time.sleep(POLL_SECONDS)
        if self.process.returncode not in (0, -signal.SIGINT):
            self.fail()


def measure(profiler: Profiler, cold_seconds: int, steady_seconds: int) -> Measurement:
    with Cgroup("tool") as cgroup:
        run = Run(profiler, cgroup)
        sampling, *afterwards = profiler.commands()
        run.start(sampling)
        cold, steady = run.watch(cold_seconds), run.watch(steady_seconds)
        run.interrupt()
        run.wait()
        for command in afterwards:
            run.start(command)
            run.wait()
        ending_ns = run.meter.cpu_ns() - cold.cpu_ns - steady.cpu_ns
    return Measurement(cold, steady, ending_ns, run.meter, judge(profiler.stacks()))


def ratio(part: float, whole: float, style: str) -> str:
    return format(part / whole, style) if whole else "-"


ROWS: dict[str, Callable[[Measurement], str]] = {
    "CPU, cold start": lambda m: f"{m.cpu_share(m.cold):.3%}",
    "CPU, steady": lambda m: f"{m.cpu_share(m.steady):.3%}",
    "Memory, peak": lambda m: f"{m.meter.peak_bytes / 1e6:.1f} MB",
    "Memory, steady": lambda m: f"{statistics.median(m.steady.memory) / 1e6:.1f} MB",
    "BPF ns per sample": lambda m: ratio(m.meter.sampler_ns(), m.meter.sampler_runs(), ",.0f"),
    "Samples": lambda m: f"{m.quality.samples:,}",
    "Whole stacks": lambda m: ratio(m.quality.whole, m.quality.with_user_stack, ".2%"),
    "Named frames": lambda m: ratio(m.quality.named_frames, m.quality.frames, ".2%"),
    "Frames per sample": lambda m: ratio(m.quality.frames, m.quality.samples, ".1f"),
    "Workload's CPU": lambda m: ratio(m.steady.workload_ns, m.steady.seconds * 1e9 * CPUS, ".0%"),
}


def print_table(results: dict[str, Measurement]) -> None:
    table = [["", *results], *([name, *map(row, results.values())] for name, row in ROWS.items())]
    for name, *cells in table:
        print(f"{name:18}", *(f"{cell:>12}" for cell in cells))


def tool_at_rate(text: str) -> str:
    if not re.fullmatch(rf"({'|'.join(PROFILERS)})@[1-9]\d*", text):
        raise argparse.ArgumentTypeError(f"write NAME@HZ, with one of {', '.join(PROFILERS)}")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["wick@19", "wick@99", "perf@99", "bpftrace@99"]
    parser.add_argument("tools", nargs="*", type=tool_at_rate, default=default, metavar="NAME@HZ")
    parser.add_argument("--cold", type=int, default=30, help="seconds counted as the cold start")
    parser.add_argument("--duration", type=int, default=60, help="seconds of steady state")
    arguments = parser.parse_args()
    cold, steady = arguments.cold, arguments.duration
    if min(cold, steady) < 1:
        parser.error("each phase needs at least a second")

    results = {}
    for tool in arguments.tools:
        print(f"Measuring {tool} for {cold + steady} s", file=sys.stderr)
        name, hertz = tool.split("@")
        with (
            tempfile.TemporaryDirectory(prefix="wick-bench-") as folder,
            standard_host(Path(folder), at_most_seconds=10 * (cold + steady) + 600) as host,
            bpf_statistics(),
        ):
            results[tool] = measure(PROFILERS[name](int(hertz), host, Path(folder)), cold, steady)
    print(f"\nLinux {platform.release()}, {platform.machine()}, {CPUS} CPUs.", end=" ")
    print(f"Cold start: the first {cold} s. Steady: the next {steady} s.\n")
    print_table(results)
    print(NOTES)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
