"""Measures the agent on hosts of the usual size and ten times that, and at the rate of 256 CPUs."""

import argparse
import gzip
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compare import COLD_POLL_SECONDS, STEADY_POLL_SECONDS, Phase, Run, print_columns
from host import (
    CPUS,
    Cgroup,
    Host,
    compile_c,
    host_running,
    run_interruptibly,
    scratch_folder,
    standard_host,
)
from meter import bpf_statistics
from profilers import NO_BUDGETS, PushingWick
from receiver import Message, profiles_in

WINDOW_SECONDS = 10
# Until the middle of the second window.
ARRIVAL_SECONDS = 15
BINARIES_PER_PROCESS = 0.15
# The count and the rate, on a usual host and on one of ten times the size. That one also gives ten
# times the samples: execs take them by using more CPU, and the others by a higher rate.
DIMENSIONS = {
    "processes": [(200, 49), (2000, 490)],
    "threads": [(1000, 49), (10_000, 490)],
    "execs": [(50, 99), (500, 99)],
    "mappings": [(5000, 49), (50_000, 490)],
    "stacks": [(2, 599), (2, 5990)],  # Two threads, whose stacks hardly ever repeat.
}
LARGE_HOST_RATE = 256 * 19
NOTES = """
Ten times the size also gives ten times the samples, as if on ten times the CPUs. CPU is the agent,
its children and its BPF programs. Arrival is the first 15 s from an empty cache, and all later
indexing. The budgets are off. A ratio of up to 10 is in proportion."""
REPLAY_NOTES = """
The standard host is sampled so fast that its CPUs give as many samples as 256 would at 19 Hz, and
they take the agent's whole way to the server. BPF time is left out, since it is spread over the
CPUs. So are indexing, the 256 event rings, and a larger host's further processes and execs."""


@dataclass
class Cost:
    arrival: Phase
    steady: Phase
    peak_bytes: int
    samples: float  # These two are for a steady window.
    stacks: float
    whole_percent: float
    lost: int
    threads: int
    starts_per_second: int


def last_pid(host: Host) -> int:
    return int(subprocess.check_output(host.wrap(["cat", "/proc/sys/kernel/ns_last_pid"])))


def measure(host: Host, folder: Path, hertz: int, windows: int, work: list[str]) -> Cost:
    wick = PushingWick(hertz, host, folder, NO_BUDGETS)
    with wick.serving(), Cgroup("tool") as cgroup:
        run = Run(wick, cgroup)
        run.start(*wick.commands())
        run.await_first_sample(COLD_POLL_SECONDS)
        crowd = subprocess.Popen(host.cgroup.wrap(host.wrap(work))) if work else None
        arrival = run.watch(ARRIVAL_SECONDS, COLD_POLL_SECONDS)
        nr_early, log_size = len(wick.receiver.pushes), len(run.log.read_text())
        first_pid = last_pid(host)
        steady = run.watch(windows * WINDOW_SECONDS, STEADY_POLL_SECONDS)
        pushed, log = wick.receiver.pushes[nr_early:], run.log.read_text()
        starts = last_pid(host) - first_pid
        threads = len((host.cgroup.path / "cgroup.threads").read_text().split())
        if crowd and crowd.poll() is not None:
            sys.exit("The workload ended early.")
        run.stop()
    accounts = re.findall(
        r"(\d+) samples in .*, ([\d.]+)% whole stacks, (\d+) lost", log[log_size:]
    )
    if not accounts:
        sys.exit(f"wick ended no window in the steady state:\n{log}")
    if len(accounts) != windows:
        print(f"The next figures hold the cost of {len(accounts)} windows, not {windows}.")
    samples, whole, lost = ([float(number) for number in column] for column in zip(*accounts))
    stacks = sum(
        len(Message(gzip.decompress(profile)).blobs[2]) for _, profile in profiles_in(pushed)
    )
    return Cost(
        arrival,
        steady,
        run.meter.peak_bytes,
        statistics.mean(samples),
        stacks / len(accounts),
        min(whole),
        int(sum(lost)),
        threads,
        round(starts / steady.seconds),
    )


def distinct_copies(program: str, count: int) -> Iterator[str]:
    for number in range(count):
        copy = shutil.copy(program, f"{program}-{number}")
        with open(copy, "ab") as file:
            file.write(bytes(number + 1))
        yield copy


def measure_dimension(name: str, count: int, hertz: int, windows: int) -> Cost:
    with scratch_folder() as folder:
        program = compile_c("bench/crowd.c", folder / "crowd", "-pthread")
        work = [program, name, str(count)]
        if name == "processes":
            work += distinct_copies(program, round(count * BINARIES_PER_PROCESS))
        with host_running(["sh", "-c", "echo ready; exec sleep 3600"]) as host:
            return measure(host, folder, hertz, windows, work)


def figures(cost: Cost) -> dict[str, float]:
    # The last lines of the C library are read late, and would hide the growth of a window's cost.
    steady_ns = cost.steady.cpu_ns - cost.steady.children_ns
    return {
        "CPU, arrival (ms)": (cost.arrival.cpu_ns + cost.steady.children_ns) / 1e6,
        "CPU in a window (ms)": steady_ns / cost.steady.seconds * WINDOW_SECONDS / 1e6,
        "Memory, steady (MB)": statistics.median(cost.steady.memory) / 1e6,
        "Memory, peak (MB)": cost.peak_bytes / 1e6,
    }


def work_done(cost: Cost) -> dict[str, float]:
    return {
        "Threads": cost.threads,
        "Starts a second": cost.starts_per_second,
        "Samples in a window": cost.samples,
        "Distinct stacks in a window": cost.stacks,
        "Whole stacks (%)": cost.whole_percent,
        "Lost samples": cost.lost,
    }


def reached_size(name: str, large: Cost) -> bool:
    count, hertz = DIMENSIONS[name][1]
    if name == "execs":
        return large.starts_per_second >= 0.9 * count
    if name == "stacks":
        return large.stacks >= 100_000
    return large.samples >= 0.8 * hertz * WINDOW_SECONDS


def print_dimension(name: str, windows: int) -> None:
    usual, large = (measure_dimension(name, *size, windows) for size in DIMENSIONS[name])
    table = [[name.capitalize(), "Usual", "Ten times", "Ratio", ""]]
    for (row, small), big in zip(figures(usual).items(), figures(large).values()):
        outcome = "met" if big <= 10 * small else "missed"
        table.append([f"  {row}", f"{small:,.1f}", f"{big:,.1f}", f"{big / small:.1f}", outcome])
    for (row, small), big in zip(work_done(usual).items(), work_done(large).values()):
        table.append([f"  {row}", f"{small:,g}", f"{big:,g}", "", ""])
    print_columns(table)
    if not reached_size(name, large):
        print("  The machine did not give ten times the work, so these ratios prove little.")


def print_replay(windows: int) -> None:
    with scratch_folder() as folder, standard_host(folder, 3600) as host:
        cost = measure(host, folder, LARGE_HOST_RATE // CPUS, windows, [])
    user_ns = cost.steady.cpu_ns - cost.steady.bpf_ns - cost.steady.children_ns
    due = LARGE_HOST_RATE * WINDOW_SECONDS
    sample_ns = user_ns / windows / cost.samples
    print_columns(
        [
            ["The rate of 256 CPUs", ""],
            ["  Samples due in a window", f"{due:,}"],
            *([f"  {row}", f"{figure:,g}"] for row, figure in work_done(cost).items()),
            ["  User space, for a sample", f"{sample_ns / 1000:.1f} µs"],
            ["  User space, of one core", f"{user_ns / cost.steady.seconds / 1e9:.1%}"],
            ["  Memory, steady", f"{statistics.median(cost.steady.memory) / 1e6:.1f} MB"],
        ]
    )
    if cost.samples < 0.9 * due:
        print("  The machine did not give the whole rate, so the share of a core is too low.")
    print(REPLAY_NOTES)


def main() -> None:
    parts = [*DIMENSIONS, "replay"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"by default {' '.join(parts)}")
    parser.add_argument("--windows", type=int, default=1, help="of steady state, in each run")
    options = parser.parse_args()
    if options.windows < 1 or not set(options.parts) <= set(parts):
        parser.error(f"give at least one window, and parts among: {' '.join(parts)}")
    with bpf_statistics():
        for name in (dimensions := [part for part in options.parts if part in DIMENSIONS]):
            print_dimension(name, options.windows)
            sys.stdout.flush()
        if dimensions:
            print(NOTES, end="\n\n")
        if "replay" in options.parts:
            print_replay(options.windows)


if __name__ == "__main__":
    run_interruptibly(main)
