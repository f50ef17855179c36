"""What offcpu costs Redis: many short turns with and without it, and the work that it adds."""

import argparse
import itertools
import math
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from meter import bpf_statistics, numbers_in

WICK = os.environ["WICK"]
TURN_MS = 200
LOOK_SECONDS = 0.02
# The agent ends a window at each edge of a turn, 50 times as often as it otherwise would.
LOOKS_TO_SETTLE = 2
STEADY_SECONDS = 10


@contextmanager
def running(*command: object) -> Iterator[int]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        try:
            yield process.pid
            if process.poll() is not None:
                raise SystemExit(f"{command} ended early.")
        finally:
            process.terminate()


def scheduled(*pids: int) -> tuple[int, int]:
    """The nanoseconds that these processes have run, and how often they got a CPU."""
    paths = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    rows = [path.read_text().split() for path in paths]
    return sum(int(row[0]) for row in rows), sum(int(row[2]) for row in rows)


@dataclass
class Reading:
    requests: int
    wall_ns: int
    cpu_ns: int
    wakings: int

    def per_request(self, before: "Reading", field: str) -> float:
        amount: int = getattr(self, field) - getattr(before, field)
        return amount / (self.requests - before.requests)


@dataclass
class Load:
    server: int
    client: int
    connection: socket.socket

    def read(self) -> Reading:
        self.connection.sendall(b"INFO stats\r\n")
        text = self.connection.recv(65536).partition(b"total_commands_processed:")[2]
        now = time.monotonic_ns()
        return Reading(int(text.split()[0]), now, *scheduled(self.server, self.client))


@contextmanager
def loaded_redis(folder: Path, clients: int) -> Iterator[Load]:
    # Left to the scheduler they share a CPU at some times and not at others.
    cpus, path = sorted(os.sched_getaffinity(0)), folder / "redis.sock"
    serve = ["redis-server", "--port", 0, "--unixsocket", path, "--save", "", "--dir", folder]
    ask = ["redis-benchmark", "-s", path, "-t", "get", "-c", clients, "-n", 10**8, "--csv"]
    with (
        running("taskset", "-c", cpus[0], *serve) as server,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        deadline = time.monotonic() + 30
        while connection.connect_ex(str(path)) and time.monotonic() < deadline:
            time.sleep(0.02)
        with running("taskset", "-c", cpus[-1], *ask) as client:
            yield Load(server, client, connection)


def descriptors(pid: int, kind: str) -> list[str]:
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            found += [path.name] if kind in os.readlink(path) else []
    return found


def is_timing(agent: int) -> bool:
    for name in descriptors(agent, "link"):
        with suppress(OSError):
            info = Path(f"/proc/{agent}/fdinfo/{name}").read_text()
            if "sched_switch" in info:
                return True
    return False


@contextmanager
def profiling(load: Load, folder: Path, *flags: str) -> Iterator[int]:
    own = ["--listen", "off", "--log-level", "warning", "--data-dir", folder / "data"]
    with running(WICK, "agent", "-p", load.server, *own, *flags) as agent:
        deadline = time.monotonic() + 60
        while not is_timing(agent):
            if time.monotonic() > deadline:
                raise SystemExit("wick did not attach to sched_switch.")
            time.sleep(0.05)
        time.sleep(2)
        yield agent


def turns(load: Load, agent: int, seconds: int) -> list[tuple[bool, list[Reading]]]:
    """The middle of each turn and each rest, told apart by what the kernel says is attached."""
    looks, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        looks.append((load.read(), is_timing(agent)))
        time.sleep(LOOK_SECONDS)
    groups = itertools.groupby(looks, key=lambda look: look[1])
    return [(is_on, [look[0] for look in group][LOOKS_TO_SETTLE:-1]) for is_on, group in groups]


def median_and_interval(values: list[float]) -> tuple[float, float, float]:
    """The 95% interval comes from ranks, so it assumes no shape and a stall cannot move it."""
    ordered = sorted(values)
    rank = int(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))) - 1
    if rank < 0:
        raise SystemExit("Too few turns could be measured; raise --seconds.")
    return statistics.median(ordered), ordered[rank], ordered[-1 - rank]


def show_pairs(load: Load, folder: Path, seconds: int) -> None:
    cycle = f"offcpu={TURN_MS}ms/{2 * TURN_MS}ms"
    with profiling(load, folder, "--profile", "cpu,offcpu", "--duty-cycle", cycle) as agent:
        spans = turns(load, agent, seconds)
    sides = [side for _, side in spans[spans[0][0] :]]
    pairs = [
        pair
        for pair in zip(sides[::2], sides[1::2], strict=False)
        if all(side and side[-1].requests - side[0].requests > 100 for side in pair)
    ]
    for title, field in [("time", "wall_ns"), ("CPU time of both ends", "cpu_ns")]:
        costs = [[side[-1].per_request(side[0], field) for side in pair] for pair in pairs]
        median, low, high = median_and_interval([on / off - 1 for off, on in costs])
        plain = statistics.median(off for off, _ in costs)
        print(
            f"  {title:24}{plain:8,.0f} ns, and {median:+.2%} with offcpu"
            f" (95%: {low:+.2%} to {high:+.2%}; {len(pairs)} pairs)"
        )


def bpf_ns(agent: int) -> int:
    infos = [Path(f"/proc/{agent}/fdinfo/{name}") for name in descriptors(agent, "bpf-prog")]
    return sum({info["prog_id"]: info["run_time_ns"] for info in map(numbers_in, infos)}.values())


def show_work(load: Load, folder: Path) -> None:
    """Over one whole window. BPF time is that of every switch on the host."""
    with profiling(load, folder, "--profile", "offcpu") as agent, bpf_statistics():
        before, in_bpf, in_agent = load.read(), bpf_ns(agent), scheduled(agent)[0]
        time.sleep(STEADY_SECONDS)
        after = load.read()
        spent = {"BPF": bpf_ns(agent) - in_bpf, "the agent": scheduled(agent)[0] - in_agent}
    print(f"  {'wakings of both ends':24}{after.per_request(before, 'wakings'):8.2f}")
    for title, ns in spent.items():
        each, share = ns / (after.requests - before.requests), ns / (after.cpu_ns - before.cpu_ns)
        print(f"  {'in ' + title:24}{each:8,.1f} ns, {share:.2%} of that CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=65, help="of turns, for each load")
    parser.add_argument("--clients", type=int, nargs="+", default=[50, 1])
    options = parser.parse_args()
    for clients in options.clients:
        with (
            tempfile.TemporaryDirectory(prefix="wick-bench-") as name,
            loaded_redis(Path(name), clients) as load,
        ):
            print(f"\nFor each GET, with {clients} connections and no pipelining")
            show_pairs(load, Path(name), options.seconds)
            show_work(load, Path(name))


if __name__ == "__main__":
    main()
