"""Measures a day of the standard host's history: its size, its queries, and the agent serving it.

The day is dealt from one recording at a high rate; tests/history/fill.c says how.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from host import Cgroup, Host, standard_host
from meter import Meter

WICK = os.environ["WICK"]
HERTZ = 9999
REPEATS = 5
MB = 1e6
QUERIES = {
    "table": [],
    "table, one service": ["--match", 'service_name="redis-server"'],
    "folded": ["-o", "-", "--format", "folded"],
    "pprof, all labels": ["-o", "-", "--format", "pprof"],
    "services": ["--services"],
}
ROUTES = {
    "timeline, day": "timeline?since=1d&steps=360",
    "flame graph, hour": "profile?since=1h&by=service_name",
    "flame graph, day": "profile?since=1d&by=service_name",
    "comparison, half days": "profile?since=12h&before-since=1d&before-until=12h",
    "download, day": "profile?since=1d&format=pprof",
}
# The agent listens in the host's network namespace. This prints the seconds that a request took.
FETCH = """
import http.client, sys, time
connection, start = http.client.HTTPConnection("127.0.0.1", 7171), time.monotonic()
connection.request("GET", sys.argv[1])
response = connection.getresponse()
body = response.read()
assert response.status == 200, body
print(time.monotonic() - start)
"""


def row(name: str, figure: str) -> None:
    print(f"{name:<44}{figure}", flush=True)


def record(folder: Path, seconds: int) -> Path:
    path = folder / "host.pb.gz"
    command = [WICK, "record", "-F", str(HERTZ), "-d", f"{seconds}s", "-o", str(path)]
    command += ["--cache-dir", str(folder / "data/cache")]
    with standard_host(folder, seconds + 300) as host:
        subprocess.run(host.wrap(command), check=True, capture_output=True)
    return path


def make_day(data: Path, recording: Path) -> None:
    fill = [Path(WICK).with_name("fill-history"), Path("--deal"), Path("24"), data, recording]
    made = json.loads(subprocess.check_output(fill))
    size = sum(path.stat().st_size for path in (data / "history").iterdir())
    row("Samples in the day, and in the recording", f"{made['dealt']:,} from {made['recorded']:,}")
    row("Size of the day (goal: 100 MB)", f"{size / MB:.1f} MB")
    row("CPU per window, with coarsening", f"{made['cpu_ns'] / made['windows'] / 1e6:.2f} ms")


def time_query(data: Path, flags: list[str]) -> str:
    seconds, peak = [], 0
    for _ in range(REPEATS):
        start = time.monotonic()
        command = [WICK, "query", "--data-dir", str(data), *flags]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise SystemExit(f"{' '.join(command)} failed.")
        seconds.append(time.monotonic() - start)
        peak = max(peak, usage.ru_maxrss * 1024)
    return f"{statistics.median(seconds) * 1000:5.0f} ms, {peak / MB:3.0f} MB"


def fetch(host: Host, path: str) -> float:
    command = host.wrap(["python3", "-c", FETCH, path])
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


@contextmanager
def running_agent(host: Host, folder: Path) -> Iterator[Meter]:
    """One that has written its third window."""
    log = folder / "agent.log"
    with Cgroup("agent") as cgroup, log.open("w") as stderr:
        command = cgroup.wrap(host.wrap([WICK, "agent", "--data-dir", str(folder / "data")]))
        agent = subprocess.Popen(command, stderr=stderr)
        while log.read_text().count(" samples in ") < 3:
            if agent.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.5)
        yield Meter(cgroup)
        for pid in cgroup.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        agent.wait()


def serve(folder: Path) -> None:
    with standard_host(folder, 600) as host, running_agent(host, folder) as meter:
        row("Agent before any query (goal: 32 MB)", f"{meter.poll() / MB:.1f} MB")
        for name, route in ROUTES.items():
            seconds = fetch(host, f"/api/{route}")
            meter.poll()
            figure = f"{seconds * 1000:5.0f} ms, peak so far {meter.peak_bytes / MB:.1f} MB"
            row(f"Page on the busy host: {name}", figure)
        with ThreadPoolExecutor(len(ROUTES)) as pool:
            list(pool.map(lambda route: fetch(host, f"/api/{route}"), ROUTES.values()))
        time.sleep(1)
        after = meter.poll()
        row("Agent's peak, all at once (goal: 64 MB)", f"{meter.peak_bytes / MB:.1f} MB")
        row("Agent afterwards (goal: 32 MB)", f"{after / MB:.1f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="to record; 175 repeats no sample")
    parser.add_argument("--recording", type=Path, help="deal from this file instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        make_day(folder / "data", arguments.recording or record(folder, arguments.seconds))
        row("wick query, median of 5", "an hour (300 ms)    a day (2 s)")
        for query, flags in QUERIES.items():
            times = [time_query(folder / "data", ["--since", ago, *flags]) for ago in ("1h", "1d")]
            row(f"  {query}", "    ".join(times))
        serve(folder)


if __name__ == "__main__":
    main()
