"""Runs a profiler on a host, and tabulates what it costs and finds."""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from host import CPUS, Cgroup
from meter import Meter
from profilers import Profiler
from stacks import Quality, judge

# Indexer children come and go while it is cold. Later, polling would only disturb the caches.
COLD_POLL_SECONDS = 0.1
STEADY_POLL_SECONDS = 1.0
CPUCLOCK_SCHED = 2


@dataclass
class Phase:
    seconds: float
    cpu_ns: int
    bpf_ns: int
    children_ns: int
    workload_ns: int
    memory: list[int]


@dataclass
class Measurement:
    cold: Phase
    steady: Phase
    deferred_ns: int
    meter: Meter
    quality: Quality

    def cpu_share(self, phase: Phase) -> float:
        deferred = self.deferred_ns / (self.cold.seconds + self.steady.seconds)
        return (phase.cpu_ns / phase.seconds + deferred) / 1e9 / CPUS

    @property
    def steady_share(self) -> float:
        return self.cpu_share(self.steady)

    @property
    def steady_bytes(self) -> float:
        return statistics.median(self.steady.memory)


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
        name = type(self.profiler).__name__
        sys.exit(f"{name} ended with status {self.process.returncode}:\n{self.log.read_text()}")

    def await_first_sample(self, poll_seconds: float) -> None:
        while not self.meter.sampler_runs():
            time.sleep(poll_seconds)
            if self.process.poll() is not None:
                self.fail()
            self.meter.poll_programs()

    def watch(self, seconds: float, poll_seconds: float) -> Phase:
        meter, workload = self.meter, self.profiler.host.cgroup
        start, cpu_ns, bpf_ns = time.monotonic(), meter.cpu_ns(), meter.bpf_ns()
        children_ns = self.children_ns()
        workload_ns, memory = workload.cpu_ns(), []
        while (left := start + seconds - time.monotonic()) > 0:
            time.sleep(min(poll_seconds, left))
            if self.process.poll() is not None:
                self.fail()
            memory.append(meter.poll())
        return Phase(
            time.monotonic() - start,
            meter.cpu_ns() - cpu_ns,
            meter.bpf_ns() - bpf_ns,
            max(self.children_ns() - children_ns, 0),
            workload.cpu_ns() - workload_ns,
            memory,
        )

    def tool_pid(self) -> int:
        """Inside the host it is the child of nsenter, which may not have started it yet."""
        pid = self.process.pid
        if not self.profiler.runs_inside:
            return pid
        with open(f"/proc/{pid}/task/{pid}/children") as children:
            return int(children.read() or pid)

    def children_ns(self) -> int:
        process_clock = ~self.tool_pid() << 3 | CPUCLOCK_SCHED
        return self.cgroup.cpu_ns() - time.clock_gettime_ns(process_clock)

    def stop(self) -> None:
        os.kill(self.tool_pid(), signal.SIGINT)
        self.wait()

    def wait(self) -> None:
        while self.process.poll() is None:
            self.meter.poll()
            time.sleep(COLD_POLL_SECONDS)
        if self.process.returncode not in (0, -signal.SIGINT):
            self.fail()


def measure(profiler: Profiler, cold_seconds: float, steady_seconds: float) -> Measurement:
    with profiler.serving(), Cgroup("tool") as cgroup:
        run = Run(profiler, cgroup)
        sampling, *afterwards = profiler.commands()
        run.start(sampling)
        cold = run.watch(cold_seconds, COLD_POLL_SECONDS)
        steady = run.watch(steady_seconds, STEADY_POLL_SECONDS)
        run.stop()
        for command in afterwards:
            run.start(command)
            run.wait()
        ending_ns = run.meter.cpu_ns() - cold.cpu_ns - steady.cpu_ns
    deferred_ns = ending_ns if profiler.defers_work else 0
    return Measurement(cold, steady, deferred_ns, run.meter, judge(profiler.stacks()))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def share_of_machine(ns: int, phase: Phase) -> float:
    return ns / phase.seconds / 1e9 / CPUS


ROWS: dict[str, tuple[str, Callable[[Measurement], float | None]]] = {
    "CPU, start": ("{:.3%}", lambda m: m.cpu_share(m.cold)),
    "CPU, steady": ("{:.4%}", lambda m: m.steady_share),
    "  in each 10 s": ("{:.2f} ms", lambda m: m.steady_share * CPUS * 10_000),
    "  of that, BPF": ("{:.2f} ms", lambda m: m.steady.bpf_ns / m.steady.seconds / 1e5),
    "  and children": ("{:.2f} ms", lambda m: m.steady.children_ns / m.steady.seconds / 1e5),
    "Memory, peak": ("{:.1f} MB", lambda m: m.meter.peak_bytes / 1e6),
    "Memory, steady": ("{:.1f} MB", lambda m: m.steady_bytes / 1e6),
    "BPF ns per tick": ("{:,.0f}", lambda m: ratio(m.meter.sampler_ns(), m.meter.sampler_runs())),
    "Samples": ("{:,.0f}", lambda m: m.quality.samples),
    "Whole stacks": ("{:.2%}", lambda m: ratio(m.quality.whole, m.quality.with_user_stack)),
    "Named frames": ("{:.2%}", lambda m: ratio(m.quality.named_frames, m.quality.frames)),
    "Frames per sample": ("{:.1f}", lambda m: ratio(m.quality.frames, m.quality.samples)),
    "Workload's CPU": ("{:.0%}", lambda m: share_of_machine(m.steady.workload_ns, m.steady)),
}


def print_columns(table: Sequence[Sequence[str]]) -> None:
    """The first column is aligned to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table))
    for name, *cells in table:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="   ")


def print_table(results: dict[str, list[Measurement]]) -> None:
    """Each cell is the median of a tool's runs."""
    table = [["", *results]]
    for name, (style, figure) in ROWS.items():
        columns = [[x for x in map(figure, runs) if x is not None] for runs in results.values()]
        table.append([name, *(style.format(statistics.median(c)) if c else "-" for c in columns)])
    print_columns(table)
