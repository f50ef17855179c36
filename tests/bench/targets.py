"""Measures wick's cost on the standard host, beside other profilers and against its targets."""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compare import Measurement, Run, measure, print_columns, print_table
from host import CPUS, Cgroup, run_interruptibly, scratch_folder, standard_host
from meter import bpf_statistics
from profilers import PROFILERS, PushingWick
from stack_time import FRAMES, ns_per_sample

WINDOW_SECONDS = 10
DEFAULT_HERTZ = 19
STARTS_PER_RUN = 3
PARTS = ["wick@19", "wick@99", "perf@99", "idle", "stack@99", "stack@4999", "start", "size"]
CPU_TARGETS = {"wick@19": 0.0005, "wick@99": 0.002, "idle": 0.0001}
NOTES = """
CPU is the tool, its children and its BPF programs, as a share of the machine. The timer
interrupt, and perf's copying of stacks inside it, are charged to the workload and not counted.
What perf and bpftrace do after they are stopped (perf script, printing maps) is spread over the
run. Memory is resident size, BPF maps and perf rings. Stacks are those of the whole run, except
for samples inside exec and exit. Where the workload's CPU is far below 100%, others used the
machine and the figures are not those of the standard host."""


@dataclass
class Verdict:
    name: str
    style: str
    target: float
    figures: list[float]

    def cells(self) -> list[str]:
        median, show = statistics.median(self.figures), self.style.format
        spread = f"{show(min(self.figures))} to {show(max(self.figures))}"
        outcome = "met" if median <= self.target else "missed"
        return [self.name, show(self.target), show(median), spread, outcome]


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.flags = ["--cache-dir", str(options.cache.resolve())] if options.cache else []
        self.tools: dict[str, list[Measurement]] = defaultdict(list)
        self.stacks: dict[int, list[tuple[float, float]]] = defaultdict(list)
        self.starts: list[float] = []
        self.sizes: list[float] = []

    def run(self, part: str) -> None:
        name, _, rate = part.partition("@")
        hertz = int(rate or DEFAULT_HERTZ)
        if name == "size":
            self.sizes.append(stripped_bytes() / 1e6)
        elif name == "start":
            self.starts += seconds_to_first_samples()
        elif name == "stack":
            seconds = max(3, min(1000 / hertz, 10))
            ours = ns_per_sample(True, hertz, seconds)
            self.stacks[hertz].append((ours, ns_per_sample(False, hertz, seconds)))
        else:
            self.tools[part].append(self.profile(name, hertz))

    def profile(self, name: str, hertz: int) -> Measurement:
        cold, steady = self.options.cold, self.options.duration
        at_most = 10 * (cold + steady) + 600
        with scratch_folder() as folder, standard_host(folder, at_most, name == "idle") as host:
            if name in ("wick", "idle"):
                return measure(PushingWick(hertz, host, folder, self.flags), cold, steady)
            # The others have no cache to fill.
            return measure(PROFILERS[name](hertz, host, folder), 2, steady)

    def verdicts(self) -> Iterator[Verdict]:
        shares = {part: [m.steady_share for m in runs] for part, runs in self.tools.items()}
        for part, target in CPU_TARGETS.items():
            if part in shares:
                yield Verdict(f"CPU, {part}", "{:.4%}", target, shares[part])
        if "wick@99" in shares and "perf@99" in shares:
            ratios = [ours / perf for ours, perf in zip(shares["wick@99"], shares["perf@99"])]
            yield Verdict("CPU, wick@99 over perf@99", "{:.2f}", 0.1, ratios)
        for part, runs in self.tools.items():
            if part not in ("wick@19", "wick@99"):
                continue
            steady = [m.steady_bytes / 1e6 for m in runs]
            yield Verdict(f"Steady memory, {part}", "{:.1f} MB", 32, steady)
            if not self.flags:
                peaks = [m.meter.peak_bytes / 1e6 for m in runs]
                yield Verdict(f"Peak from a cold cache, {part}", "{:.1f} MB", 64, peaks)
        for hertz, pairs in self.stacks.items():
            ours, kernels = zip(*pairs)
            name = f"{FRAMES} frames against bpf_get_stackid, {hertz:,} Hz"
            yield Verdict(name, "{:,.0f} ns", statistics.median(kernels), list(ours))
        if self.starts:
            yield Verdict("Start to first sample", "{:.2f} s", 0.5, self.starts)
        if self.sizes:
            yield Verdict("Stripped binary", "{:.2f} MB", 2, self.sizes)


def stripped_bytes() -> int:
    with scratch_folder() as folder:
        subprocess.run(["strip", "-o", folder / "wick", os.environ["WICK"]], check=True)
        return (folder / "wick").stat().st_size


def seconds_to_first_samples() -> Iterator[float]:
    """From before the exec until the sampler has run. Every CPU is busy, so that is a sample."""
    with scratch_folder() as folder, standard_host(folder, 600) as host:
        for _ in range(STARTS_PER_RUN):
            with scratch_folder() as empty:
                wick = PushingWick(DEFAULT_HERTZ, host, empty)
                with wick.serving(), Cgroup("tool") as cgroup:
                    run, started = Run(wick, cgroup), time.monotonic()
                    run.start(*wick.commands())
                    run.await_first_sample(poll_seconds=0.01)
                    yield time.monotonic() - started
                    run.stop()


def part_name(text: str) -> str:
    rated = [*PROFILERS, "stack"]
    if not re.fullmatch(rf"({'|'.join(rated)})@[1-9]\d*|idle|start|size", text):
        raise argparse.ArgumentTypeError(f"write idle, start, size or {'|'.join(rated)}@HZ")
    return text


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", type=part_name, default=PARTS, help=f"by default {' '.join(PARTS)}")
    add("--runs", type=int, default=3, help="figures are medians of this many runs")
    add("--cold", type=int, default=25, help="seconds before the steady state; best in mid-window")
    add("--duration", type=int, default=30, help="seconds of steady state, in whole windows")
    add("--cache", type=Path, help="keep wick's cache here between runs, so that --cold can be 15")
    options = parser.parse_args()
    if min(options.runs, options.cold, options.duration) < 1:
        parser.error("--runs, --cold and --duration must be at least 1")
    if options.duration % WINDOW_SECONDS:
        parser.error(f"--duration must be whole windows of {WINDOW_SECONDS} s")
    return options


def main() -> None:
    options = parse_arguments()
    benchmark = Benchmark(options)
    with bpf_statistics():
        # The parts take turns, so that a change in the machine's speed falls on all of them.
        for number in range(1, options.runs + 1):
            for part in options.parts:
                print(f"Run {number} of {options.runs}: {part}", file=sys.stderr)
                benchmark.run(part)
    print(f"\nLinux {platform.release()}, {platform.machine()}, {CPUS} CPUs.", end=" ")
    print(f"Medians of {options.runs}. Steady: {options.duration} s after {options.cold} s.\n")
    if benchmark.tools:
        print_table(benchmark.tools)
        print(NOTES, end="\n\n")
    if rows := [verdict.cells() for verdict in benchmark.verdicts()]:
        print_columns([["", "Target", "Median", "Range", ""], *rows])


if __name__ == "__main__":
    run_interruptibly(main)
