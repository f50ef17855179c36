#!/usr/bin/python3
"""What the heap, syscall, lock and faults profiles cost the programs that they watch."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from compare import measure
from host import CPUS, run_interruptibly, standard_host
from meter import bpf_statistics
from profilers import Wick

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
WICK = os.environ["WICK"]
REPEATS = 3


class WickWithFaults(Wick):
    def commands(self) -> list[list[str]]:
        return [[*command, "--profile", "cpu,faults"] for command in super().commands()]


def build(name: str, folder: Path) -> str:
    flags = ["-O2", "-fno-builtin", "-pthread", "-D_GNU_SOURCE"]
    subprocess.run(["cc", *flags, "-o", folder / name, WORKLOADS / f"{name}.c"], check=True)
    return str(folder / name)


def nanoseconds(*command: str) -> float:
    """What the workload says that one step took. A tool may print lines of its own."""
    runs = []
    for _ in range(REPEATS):
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        runs += [float(line) for line in output.splitlines() if line.replace(".", "").isdigit()]
    return statistics.median(runs)


def recording(folder: Path, types: str) -> list[str]:
    output = str(folder / "out.pb.gz")
    return [WICK, "record", "-F", "19", "--profile", f"cpu,{types}", "-o", output, "--"]


@contextmanager
def watching_another(folder: Path, types: str) -> Iterator[None]:
    command = [*recording(folder, types), "sleep", "600"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as wick:
        assert wick.stderr
        if not any("sampling at" in line for line in wick.stderr):
            sys.exit(f"wick did not start with --profile {types}.")
        time.sleep(0.5)
        try:
            yield
        finally:
            wick.terminate()
            wick.stderr.read()


def per_step(folder: Path, title: str, types: list[str], command: list[str]) -> float:
    plain = nanoseconds(*command)
    print(f"\n{title}\n  {'alone':34}{plain:9,.0f} ns")
    for kind in types:
        show(f"as the target of {kind}", nanoseconds(*recording(folder, kind), *command), plain)
        with watching_another(folder, kind):
            show(f"while {kind} watches another", nanoseconds(*command), plain)
    return plain


def show(label: str, cost: float, plain: float) -> None:
    print(f"  {label:34}{cost:9,.0f} ns  {cost / plain:7.2f}x")


def heap(folder: Path, _seconds: int) -> None:
    command = [build("heap", folder), "timed", "300000"]
    plain = per_step(folder, "One malloc(64) and its free", ["heap"], command)
    show("under heaptrack", nanoseconds("heaptrack", "-o", str(folder / "out"), *command), plain)


def calls(folder: Path, _seconds: int) -> None:
    program = build("kernel_events", folder)
    per_step(folder, "One getppid()", ["syscall", "lock"], [program, "time_calls", "3000"])
    per_step(folder, "One page fault", ["faults"], [program, "time_faults", "1000"])


def faults(folder: Path, seconds: int) -> None:
    cold = max(seconds // 2, 1)
    print(f"\nThe agent on the standard host, over {seconds} s after {cold} s of cold start")
    shares = []
    for name, agent in [("cpu", Wick), ("cpu,faults", WickWithFaults)]:
        (folder / name).mkdir()
        with (
            standard_host(folder / name, at_most_seconds=10 * seconds + 600) as host,
            bpf_statistics(),
        ):
            before, started = host_faults(), time.monotonic()
            steady = measure(agent(19, host, folder / name), cold, seconds).steady
            rate = (host_faults() - before) / (time.monotonic() - started)
        shares.append(steady.cpu_ns / steady.seconds / 1e9 / CPUS)
        memory = statistics.median(steady.memory) / 1e6
        print(
            f"  {name:34}{shares[-1]:9.3%} of the CPUs, {memory:.1f} MB; {rate:,.0f} faults a second"
        )
    print(f"  {'what faults adds':34}{shares[1] - shares[0]:9.3%}")


def host_faults() -> int:
    return int(dict(map(str.split, Path("/proc/vmstat").read_text().splitlines()))["pgfault"])


def main() -> None:
    parts: dict[str, Callable[[Path, int], None]] = {"heap": heap, "calls": calls, "faults": faults}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    parser.add_argument("--duration", type=int, default=50, help="steady seconds for faults")
    arguments = parser.parse_args()
    if set(arguments.parts) - set(parts):
        parser.error(f"choose among {', '.join(parts)}")
    for name in arguments.parts:
        with tempfile.TemporaryDirectory(prefix="wick-bench-") as folder:
            parts[name](Path(folder), arguments.duration)


if __name__ == "__main__":
    run_interruptibly(main)
