"""Runs the standard host in namespaces and a cgroup of its own."""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

CLONE_NEWNET = 0x40000000
CPUS = os.cpu_count() or 1


def unified_hierarchy() -> Path:
    for line in Path("/proc/mounts").read_text().splitlines():
        _, where, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(where)
    raise SystemExit("The benchmark needs cgroup v2, which is not mounted.")


class Cgroup:
    """Holds a tree of processes, and counts the CPU time even of those that have ended."""

    def __init__(self, role: str) -> None:
        self.name = f"wick-bench-{os.getpid()}-{role}"
        self.path = unified_hierarchy() / self.name

    def __enter__(self) -> "Cgroup":
        self.path.mkdir()
        return self

    def __exit__(self, *exception: object) -> None:
        while "populated 1" in (self.path / "cgroup.events").read_text():
            for pid in self.pids():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.05)
        self.path.rmdir()

    def wrap(self, command: Sequence[str]) -> list[str]:
        """A command that runs `command` in this cgroup."""
        return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(self.path), *command]

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def cpu_ns(self) -> int:
        lines = (self.path / "cpu.stat").read_text().splitlines()
        return int(dict(line.split() for line in lines)["usage_usec"]) * 1000


@dataclass
class Host:
    cgroup: Cgroup
    first_pid: int

    def wrap(self, command: Sequence[str]) -> list[str]:
        """A command that runs `command` in the host's namespaces."""
        return ["nsenter", f"--target={self.first_pid}", "--pid", "--mount", "--net", *command]

    @contextmanager
    def network(self) -> Iterator[None]:
        """Sockets that this thread opens meanwhile belong to the host's network."""
        with (
            open("/proc/thread-self/ns/net") as ours,
            open(f"/proc/{self.first_pid}/ns/net") as its,
        ):
            enter_network(its.fileno())
            try:
                yield
            finally:
                enter_network(ours.fileno())


def enter_network(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


@contextmanager
def host_running(program: Sequence[str]) -> Iterator[Host]:
    """`program` is the host's first process, and prints "ready"."""
    unshare = ["unshare", "--pid", "--net", "--fork", "--kill-child", "--mount-proc"]
    with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    with Cgroup("host") as cgroup:
        command = cgroup.wrap([*unshare, *with_loopback, *program])
        process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        assert process.stdout
        if process.stdout.readline() != b"ready\n":
            raise SystemExit(f"{Path(program[0]).name} did not start.")
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        yield Host(cgroup, int(children))
    process.wait()


def standard_host(
    folder: Path, at_most_seconds: int, is_idle: bool = False
) -> AbstractContextManager[Host]:
    script = Path(__file__).resolve().with_name("standard_host.sh")
    busy_sets = 0 if is_idle else (CPUS + 1) // 2  # One set keeps two cores busy.
    return host_running([str(script), str(folder), str(at_most_seconds), str(busy_sets)])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="wick-bench-") as name:
        yield Path(name)


def compile_c(source: str, output: Path, *flags: str) -> str:
    """`source` is a path under tests."""
    path = Path(__file__).resolve().parents[1] / source
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-o", output, path, *flags], check=True)
    return str(output)


def run_interruptibly(main: Callable[[], None]) -> None:
    """Unwinds at SIGTERM as at Ctrl-C, so that no host or cgroup is left behind."""
    # A background job ignores SIGINT, and so would the tools that must be stopped with it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
