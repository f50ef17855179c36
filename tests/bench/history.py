"""Measures a day of the standard host's history: its size, its queries, and the agent serving it.

The day is dealt from one recording at a high rate; tests/history/fill.c says how.
"""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from host import Cgroup, Host, standard_host
from meter import Meter

WICK = os.environ["WICK"]
HERTZ = 9999
REPEATS = 5
MB = 1e6
FORMATS = ("folded", "json", "svg", "html", "speedscope")
QUERIES = {
    "table": [],
    "table, one service": ["--match", 'service_name="redis-server"'],
    "pprof, all labels": ["-o", "-", "--format", "pprof"],
    **{name: ["-o", "-", "--format", name] for name in FORMATS},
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


def record(path: Path, seconds: int) -> None:
    folder = path.parent
    command = [WICK, "record", "-F", str(HERTZ), "-d", f"{seconds}s", "-o", str(path)]
    command += ["--cache-dir", str(folder / "data/cache")]
    with standard_host(folder, seconds + 300) as host:
        subprocess.run(host.wrap(command), check=True, capture_output=True)


def make_day(data: Path, recording: Path) -> None:
    shutil.rmtree(data / "history", ignore_errors=True)
    fill = [Path(WICK).with_name("fill-history"), Path("--deal"), Path("24"), data, recording]
    made = json.loads(subprocess.check_output(fill))
    size = sum(path.stat().st_size for path in (data / "history").iterdir())
    row("Samples in the day, and in the recording", f"{made['dealt']:,} from {made['recorded']:,}")
    row("Size of the day (goal: 100 MB)", f"{size / MB:.1f} MB")
    row("CPU per window, with coarsening", f"{made['cpu_ns'] / made['windows'] / 1e6:.2f} ms")


def time_query(command: list[str]) -> str:
    seconds, cpu, peak = [], [], 0
    for _ in range(REPEATS):
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            raise SystemExit(f"{' '.join(command)} failed.")
        seconds.append(time.monotonic() - start)
        cpu.append(usage.ru_utime + usage.ru_stime)
        peak = max(peak, usage.ru_maxrss * 1024)
    wall_ms, cpu_ms = (statistics.median(times) * 1000 for times in (seconds, cpu))
    return f"{wall_ms:5.0f} ms, {cpu_ms:4.0f} of CPU, {peak / MB:3.0f} MB"


def time_queries(data: Path) -> None:
    """Ranges are counted back from the day's end, since a day that was kept ended a while ago."""
    query = [WICK, "query", "--data-dir", str(data)]
    types = json.loads(subprocess.check_output([*query, "--types", "--format", "json"]))
    end = datetime.fromisoformat(types[0]["end"])
    starts = [(end - timedelta(hours=hours)).isoformat() for hours in (1, 24)]
    row("wick query, median of 5", f"{'an hour (300 ms)':<33}a day (2 s)")
    for name, flags in QUERIES.items():
        times = [time_query([*query, "--since", start, *flags]) for start in starts]
        row(f"  {name}", "    ".join(times))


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
    parser.add_argument("--keep", type=Path, help="keep the recording and the day in this folder")
    parser.add_argument("--queries", action="store_true", help="only these, on a kept day if any")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = (arguments.keep or Path(name)).resolve()
        folder.mkdir(exist_ok=True)
        recording = arguments.recording or folder / "host.pb.gz"
        if not arguments.recording and not recording.exists():
            record(recording, arguments.seconds)
        if not arguments.queries or not (folder / "data/history").exists():
            make_day(folder / "data", recording)
        time_queries(folder / "data")
        if not arguments.queries:
            serve(folder)


if __name__ == "__main__":
    main()
