"""Measures what the processes of a cgroup cost, with their BPF programs and maps."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from host import Cgroup

BPF_PROG_TYPE_PERF_EVENT = 7
KERNEL_MAPPING = re.compile(
    r"anon_inode:(bpf-map|\[perf_event\])\nSize: +(\d+) kB.*?\nRss: +(\d+) kB", re.DOTALL
)


@contextmanager
def bpf_statistics() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open."""
    descriptor = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    if descriptor < 0:
        raise SystemExit(f"Cannot time BPF programs: {os.strerror(-descriptor)}.")
    try:
        yield
    finally:
        os.close(descriptor)


def numbers_in(path: Path) -> dict[str, int]:
    return {name: int(n) for name, n in re.findall(r"^(\w+):\s+(\d+)", path.read_text(), re.M)}


@dataclass
class Program:
    is_sampler: bool
    run_ns: int
    runs: int


class Meter:
    def __init__(self, cgroup: Cgroup) -> None:
        self.cgroup = cgroup
        self.programs: dict[int, Program] = {}
        self.peak_bytes = 0

    def cpu_ns(self) -> int:
        """BPF time is as of the last poll."""
        return self.cgroup.cpu_ns() + self.bpf_ns()

    def bpf_ns(self) -> int:
        return sum(program.run_ns for program in self.programs.values())

    def sampler_ns(self) -> int:
        return sum(program.run_ns for program in self.programs.values() if program.is_sampler)

    def sampler_runs(self) -> int:
        return sum(program.runs for program in self.programs.values() if program.is_sampler)

    def poll_programs(self) -> None:
        for pid in self.cgroup.pids():
            with suppress(OSError):
                self._read_descriptors(Path(f"/proc/{pid}"), {})

    def poll(self) -> int:
        """Returns the bytes in use now. The peak takes in each process's own high-water mark."""
        maps: dict[int, int] = {}
        now = highest = 0
        for pid in self.cgroup.pids():
            process = Path(f"/proc/{pid}")
            # A process may end at any point, and one that has ended lists no memory.
            with suppress(OSError, KeyError):
                self._read_descriptors(process, maps)
                status, correction = numbers_in(process / "status"), shared_correction(process)
                now += status["VmRSS"] * 1024 + correction
                highest += status["VmHWM"] * 1024 + correction
        self.peak_bytes = max(self.peak_bytes, highest + sum(maps.values()))
        return now + sum(maps.values())

    def _read_descriptors(self, process: Path, maps: dict[int, int]) -> None:
        for descriptor in (process / "fd").iterdir():
            with suppress(OSError, KeyError):
                if not os.readlink(descriptor).startswith("anon_inode:bpf-"):
                    continue
                info = numbers_in(process / "fdinfo" / descriptor.name)
                if "map_id" in info:
                    maps[info["map_id"]] = info["memlock"]
                elif "prog_type" in info:
                    is_sampler = info["prog_type"] == BPF_PROG_TYPE_PERF_EVENT
                    program = Program(is_sampler, info["run_time_ns"], info["run_cnt"])
                    self.programs[info["prog_id"]] = program


def shared_correction(process: Path) -> int:
    """Resident size counts a mapped BPF map a second time, and only part of a perf ring."""
    found = KERNEL_MAPPING.findall((process / "smaps").read_text())
    return 1024 * sum(
        (0 if kind == "bpf-map" else int(size)) - int(rss) for kind, size, rss in found
    )
