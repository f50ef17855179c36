"""How to run each profiler that is compared, and how to read its stacks."""

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from host import Host
from receiver import Receiver, profiles_in
from stacks import Stack

NO_BUDGETS = ["--cpu-budget", "off", "--memory-budget", "off"]


@dataclass
class Profiler(ABC):
    """Runs until it gets SIGINT. What it prints goes to `output`."""

    hertz: int
    host: Host
    folder: Path

    # Whether it runs in the host's namespaces.
    runs_inside = True
    # Whether what it does after it is stopped is work that it has put off, and so part of its cost.
    defers_work = True

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Keeps up whatever it sends its profiles to."""
        yield

    @property
    def output(self) -> Path:
        return self.folder / "output"

    @abstractmethod
    def commands(self) -> list[list[str]]:
        """The first samples. Any others follow it, to turn its output into named stacks."""

    @abstractmethod
    def stacks(self) -> Iterator[Stack]: ...


class Wick(Profiler):
    """The agent with a local history."""

    defers_work = False

    def commands(self) -> list[list[str]]:
        data = ["--data-dir", str(self.folder / "data")]
        return [[os.environ["WICK"], "agent", "-F", str(self.hertz), *data]]

    def stacks(self) -> Iterator[Stack]:
        query = [os.environ["WICK"], "query", "--data-dir", str(self.folder / "data")]
        folded = subprocess.check_output([*query, "-o", "-", "--format", "folded"], text=True)
        yield from map(self.parse, folded.splitlines())

    @staticmethod
    def parse(line: str) -> Stack:
        path, _, count = line.rpartition(" ")
        process, *frames = path.split(";")
        stack = Stack([], [], int(count), process=process)
        for frame in frames:
            name = frame.removesuffix("_[k]")
            if name.startswith("[truncated"):
                stack.is_marked_as_cut = True
                continue
            has_name = not re.search(r"(^|\+)0x[0-9a-f]+$|^\[", name)
            (stack.user if name == frame else stack.kernel).append(name if has_name else None)
        return stack


@dataclass
class PushingWick(Wick):
    """The agent with a server on the host's loopback, whose cost is not counted."""

    flags: Sequence[str] = ()

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.host.network() if self.runs_inside else nullcontext():
            self.receiver = Receiver()
        with self.receiver.serving():
            yield

    def commands(self) -> list[list[str]]:
        # With no spread, a window's pushes cannot slip into the time of the next.
        push = ["--pyroscope", self.receiver.url, "--push-spread", "0s"]
        return [[*command, *push, *self.flags] for command in super().commands()]

    def stacks(self) -> Iterator[Stack]:
        if not self.receiver.pushes:
            raise SystemExit(f"wick pushed nothing:\n{(self.folder / 'log').read_text()}")
        pushed = self.folder / "pushed.pb.gz"
        for service, profile in profiles_in(self.receiver.pushes):
            pushed.write_bytes(profile)
            report = [os.environ["WICK"], "report", str(pushed), "-o", "-", "--format", "folded"]
            for line in subprocess.check_output(report, text=True).splitlines():
                stack = self.parse(f"{service};{line}")
                stack.count = round(stack.count * self.hertz / 1e9)  # It was sent as nanoseconds.
                yield stack


class Perf(Profiler):
    def commands(self) -> list[list[str]]:
        data = str(self.folder / "perf.data")
        events = ["-a", "-e", "cpu-clock", "-G", self.host.cgroup.name, "-F", str(self.hertz)]
        # Left out, since they only add to perf's cost: its build id cache, and inlined frames.
        record = ["record", *events, "--call-graph", "dwarf", "-B", "-N", "-o", data]
        script = ["script", "-i", data, "--no-inline", "--max-stack", "512", "-F", "comm,ip,sym"]
        return [["perf", *record], ["perf", *script]]

    def stacks(self) -> Iterator[Stack]:
        for sample in self.output.read_text(errors="replace").split("\n\n"):
            stack = Stack([], [])
            for address, name in re.findall(r"^\t *([0-9a-f]+) (.*)", sample, re.MULTILINE):
                # perf prints an address of all ones past the end of many stacks.
                if address != "f" * 16:
                    frames = stack.kernel if int(address, 16) >> 63 else stack.user
                    frames.insert(0, None if name == "[unknown]" else name)
            if sample.strip():
                yield stack


class Bpftrace(Profiler):
    # It looks processes up by their ids in the first PID namespace, and names nothing in another.
    runs_inside = False

    def commands(self) -> list[list[str]]:
        program = (
            f'profile:hz:{self.hertz} /cgroup == cgroupid("{self.host.cgroup.path}")/ '
            '{ @[kstack, "user", ustack, comm] = count(); }'
        )
        return [["env", "BPFTRACE_MAP_KEYS_MAX=65536", "bpftrace", "-q", "-e", program]]

    def stacks(self) -> Iterator[Stack]:
        text = self.output.read_text(errors="replace")
        for kernel, user, count in re.findall(
            r"^@\[(.*?), user, (.*?)\]: (\d+)$", text, re.M | re.S
        ):
            yield Stack(self.parse(user), self.parse(kernel), int(count))

    @staticmethod
    def parse(frames: str) -> list[str | None]:
        names = re.findall(r"^ +(\S.*?)(?:\+\d+)?$", frames, re.MULTILINE)
        return [None if name.startswith("0x") else name for name in reversed(names)]


PROFILERS: dict[str, type[Profiler]] = {"wick": PushingWick, "perf": Perf, "bpftrace": Bpftrace}
