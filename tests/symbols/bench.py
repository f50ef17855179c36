"""wick's naming beside llvm-symbolizer and addr2line, and its memory on very large binaries."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import symbolizers as tools
from symbolizers import SYMBOLIZE, Word

WICK = SYMBOLIZE.parent / "wick"
NR_ADDRESSES = 10_000
MEMORY_TARGET_MB = 96


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:7.0f} ms {self.megabytes:6.1f} MB"


def run_once(command: list[Word], addresses: Path) -> Cost:
    """GNU time starts the tool, since one started from here would inherit Python's peak."""
    words = ["time", "-f", "peak %M", *map(str, command)]
    with addresses.open() as stdin:
        started = time.perf_counter()
        log = subprocess.run(
            words, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        ).stderr.decode()
        seconds = time.perf_counter() - started
    peaks = re.search(r"(\d+) KiB here and (\d+) KiB", log) or re.search(r"peak (\d+)", log)
    assert peaks, log
    return Cost(seconds, sum(map(int, peaks.groups())) * 1024 / 1e6)


def median_cost(run: Callable[[], Cost], rounds: int) -> Cost:
    costs = [run() for _ in range(rounds)]
    return Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))


def verdict(what: str, value: float, is_met: bool, target: str) -> bool:
    print(f"  {what:28}{value:8.2f}   target {target}: {'met' if is_met else 'MISSED'}")
    return is_met


def compare(binary: Path, scratch: Path, rounds: int) -> bool:
    picked = tools.pick_addresses(binary, NR_ADDRESSES)
    addresses, cache = scratch / "addresses", scratch / "cache"
    addresses.write_text(tools.as_lines(picked))
    ours: list[Word] = [SYMBOLIZE, "--log-level=debug", "--cache-dir", cache, binary]

    def run_cold() -> Cost:
        shutil.rmtree(cache, ignore_errors=True)
        return run_once(ours, addresses)

    llvm = median_cost(lambda: run_once(["llvm-symbolizer", "-e", binary], addresses), rounds)
    gnu = median_cost(lambda: run_once(["addr2line", "-Cfie", binary], addresses), rounds)
    cold = median_cost(run_cold, rounds)
    warm = median_cost(lambda: run_once(ours, addresses), rounds)
    agreement = tools.compare_with_llvm(binary, picked, tools.ask_wick(binary, picked))

    print(f"{binary.name}: {len(picked)} addresses; beside llvm-symbolizer: {dict(agreement)}")
    rows = {"llvm-symbolizer": llvm, "addr2line": gnu, "wick, cold": cold, "wick, warm": warm}
    for name, cost in rows.items():
        print(f"  {name:18}{cost}")
    rival = min(llvm, gnu, key=lambda cost: cost.seconds)
    time_ratio, memory_ratio = cold.seconds / rival.seconds, cold.megabytes / rival.megabytes
    speedup = rival.seconds / warm.seconds
    return all(
        [
            verdict("cold time / the faster's", time_ratio, time_ratio <= 2, "2 or less"),
            verdict("cold memory / the faster's", memory_ratio, memory_ratio <= 0.5, "0.5 or less"),
            verdict("the faster's time / warm", speedup, speedup >= 10, "10 or more"),
        ]
    )


def proc_text(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def resident_bytes(pid: int) -> int:
    """The peaks so far of wick and its indexers, with its BPF maps and the files that it holds in memory."""
    tasks = Path(f"/proc/{pid}/task").glob("*")
    children = [child for task in tasks for child in proc_text(f"{task}/children").split()]
    indexers = [child for child in children if proc_text(f"/proc/{child}/comm") == "wick-indexer\n"]
    total = 0
    for each in [str(pid), *indexers]:
        total += sum(map(int, re.findall(r"VmHWM:\s+(\d+)", proc_text(f"/proc/{each}/status"))))
    total *= 1024
    for fd in Path(f"/proc/{pid}/fd").glob("*"):
        target = str(fd.readlink())
        if target.startswith("/memfd:"):
            total += fd.stat().st_blocks * 512
        elif "bpf-map" in target:
            details = proc_text(f"/proc/{pid}/fdinfo/{fd.name}")
            total += sum(map(int, re.findall(r"memlock:\s+(\d+)", details)))
    return total


def profile_cold(name: str, command: list[Word], scratch: Path) -> bool:
    cache = tempfile.mkdtemp(dir=scratch)
    flags: list[Word] = ["--cache-dir", cache, "--debuginfod=off", "-o", scratch / "large.pb.gz"]
    words = [str(word) for word in [WICK, "record", *flags, "--", *command]]
    peak = 0
    with (scratch / "log").open("w") as log, subprocess.Popen(words, stderr=log) as wick:
        while wick.poll() is None:
            try:
                peak = max(peak, resident_bytes(wick.pid))
            except OSError:
                continue  # A descriptor was closed meanwhile.
            time.sleep(0.005)
    summary = re.search(r"\d+ samples in.*", (scratch / "log").read_text())
    assert wick.returncode == 0 and summary, (scratch / "log").read_text()
    print(f"{name}, from a cold cache: {summary.group()}")
    megabytes = peak / 1e6
    is_met = megabytes < MEMORY_TARGET_MB
    return verdict("peak MB of wick and child", megabytes, is_met, f"under {MEMORY_TARGET_MB}")


def profile_large_binaries(scratch: Path) -> bool:
    source = tools.PROGRAMS / "templates.cc"
    script = "for (let end = Date.now() + 7000; Date.now() < end; ) JSON.parse(JSON.stringify(process.versions))"
    commands: dict[str, list[Word]] = {
        "clang": [
            "clang++",
            "-w",
            "-std=c++17",
            "-O2",
            "-g",
            "-c",
            "-o",
            scratch / "out.o",
            source,
        ],
        "node": ["node", "-e", script],
    }
    results = [profile_cold(name, command, scratch) for name, command in commands.items()]
    return all(results)


def build_googletest(folder: Path) -> Path:
    """A C++ program of several units."""
    source = Path("/usr/src/googletest")
    units = [
        source / "googletest/src/gtest-all.cc",
        source / "googlemock/src/gmock-all.cc",
        source / "googlemock/src/gmock_main.cc",
        source / "googlemock/test/gmock-nice-strict_test.cc",
    ]
    includes = [
        f"-I{source / part / sub}"
        for part in ("googletest", "googlemock")
        for sub in ("", "include")
    ]
    tools.output_of("g++", "-O2", "-g", *includes, "-o", folder / "googletest", *units)
    return folder / "googletest"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path, help="compare on these files only")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        binaries = [binary.resolve() for binary in options.binaries]
        binaries = binaries or [build_googletest(scratch), tools.build_rust(scratch), tools.libc()]
        results = [compare(binary, scratch, options.rounds) for binary in binaries]
        if not options.binaries:
            results.append(profile_large_binaries(scratch))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
