#!/usr/bin/python3
"""The agent's memory, CPU and totals while every sample has a request id of its own.

The same server is profiled with `--request-labels none` and with its ids and a label of unbounded
values. The agent keeps a history, so what it stores counts too. Memory is the whole of it: the
agent, its children, and its maps and rings in the kernel.
"""

import argparse
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from host import Cgroup
from meter import Meter

MB = 1e6
ROOT = Path(__file__).resolve().parents[2]
WICK = os.environ.get("WICK", str(ROOT / "build/wick"))
SOURCES = ROOT / "tests/workloads/requests"


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def watch_memory(meter: Meter, seconds: float) -> float:
    """The mean bytes in use over the second half, by when windows come and go."""
    polls, until = [], time.monotonic() + seconds
    while time.monotonic() < until:
        polls.append(meter.poll())
        time.sleep(0.1)
    return statistics.mean(polls[len(polls) // 2 :])


def read_history(data: Path) -> tuple[float, int]:
    """The CPU seconds in it, and its distinct span ids."""
    command = [WICK, "query", "--data-dir", str(data), "-o", "-", "--format"]
    table = json.loads(subprocess.check_output([*command, "json"]))
    # This fails if no sample has an id.
    by_span = [*command, "folded", "--by", "span_id"]
    folded = subprocess.run(by_span, capture_output=True, text=True).stdout
    return table["total"] / 1e9, len(set(re.findall(r"span_id=([0-9a-f]+)", folded)))


def measure(program: Path, labels: str, frequency: int, seconds: float, more: list[str]) -> None:
    data = program.parent / f"{labels}-{frequency}"
    server = subprocess.Popen([program, "100000", "flood"])
    flags = f"--pid {server.pid} -F {frequency} --request-labels {labels}".split()
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags += ["--listen", f"127.0.0.1:{free.getsockname()[1]}"]
    try:
        time.sleep(0.2)
        server.send_signal(signal.SIGSTOP)
        command = [WICK, "agent", "--data-dir", str(data), *flags, *more]
        with (
            Cgroup("agent") as cgroup,
            subprocess.Popen(cgroup.wrap(command), stderr=subprocess.PIPE, text=True) as agent,
        ):
            assert agent.stderr
            next(line for line in agent.stderr if "sampling at" in line)
            meter = Meter(cgroup)
            server_before, agent_before = cpu_seconds(server.pid), cpu_seconds(agent.pid)
            server.send_signal(signal.SIGCONT)
            steady = watch_memory(meter, seconds)
            server.send_signal(signal.SIGSTOP)
            cost = cpu_seconds(agent.pid) - agent_before
            agent.terminate()
            agent.stderr.read()
        used = cpu_seconds(server.pid) - server_before
    finally:
        server.kill()
        server.wait()
    profiled, ids = read_history(data)
    print(
        f"{frequency:5} {labels:7} {ids * 60 / seconds:13.0f}"
        f" {steady / MB:10.1f} {meter.peak_bytes / MB:8.1f}"
        f" {100 * cost / seconds:11.2f} {100 * profiled / used:15.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=35)
    parser.add_argument("--frequencies", type=int, nargs="+", default=[19, 999])
    parser.add_argument("--labels", nargs="+", default=["none", "user"])
    parser.add_argument("flags", nargs="*", help="for the agent, after --")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "server"
        sources = [str(SOURCES / "server.c"), str(SOURCES / "variable.c")]
        flags = ["-O2", "-D_GNU_SOURCE", "-pthread", "-rdynamic"]
        subprocess.run(["cc", *flags, "-o", str(program), *sources], check=True)
        print("   Hz labels   ids a minute  steady MB  peak MB  % of a CPU  % of true time")
        for frequency in options.frequencies:
            for labels in options.labels:
                measure(program, labels, frequency, options.seconds, options.flags)


if __name__ == "__main__":
    main()
