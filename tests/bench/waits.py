"""What timing every context switch costs a pipe ping-pong, beside bcc's offcputime."""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WICK = os.environ.get("WICK", str(ROOT / "build/wick"))
ROUND_TRIPS = 100_000
RECORD = f"{WICK} record -F 19 --log-level warning -o /dev/null --format folded"
# Each takes a pid after it, and reads the stacks of no other process.
TOOLS = {
    "nothing": "",
    "wick cpu": f"{RECORD} --profile cpu -p",
    "wick cpu,offcpu": f"{RECORD} --profile cpu,offcpu -p",
    "offcputime (libbpf)": "offcputime -p",
    "offcputime (Python)": "offcputime-bpfcc -p",
}


def has_attached(pid: int) -> bool:
    """All of these tools attach through a perf event or a link."""
    try:
        names = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
    except OSError:
        return False
    return any("perf_event" in name or "bpf_link" in name for name in names)


@contextmanager
def profiled(tool: str, pid: int) -> Iterator[None]:
    if not tool:
        time.sleep(0.3)
        yield
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*tool.split(), str(pid)], stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None and not has_attached(process.pid):
                time.sleep(0.05)
            time.sleep(0.3)
            if process.poll() is not None:
                raise SystemExit(f"`{tool} {pid}` did not start; run it to see why.")
            yield
        finally:
            process.send_signal(signal.SIGINT)


def ping_pong(tool: str, folder: Path) -> float:
    """Microseconds of CPU time for a round trip, which is two switches."""
    command = ["sh", "-c", f"read go; exec {folder}/waits ping-pong {ROUND_TRIPS}"]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process,
        profiled(tool, process.pid),
    ):
        words = process.communicate("\n")[0].split()
    return 1e6 * float(words[words.index("round_trips") + 1]) / ROUND_TRIPS


def usable_tools() -> dict[str, str]:
    tools = {}
    for name, tool in TOOLS.items():
        if tool and not shutil.which(tool.split()[0]):
            print(f"Left out {name}: it is not installed.")
        elif "bpfcc" in tool and not Path("/sys/bus/event_source/devices/kprobe").exists():
            print(f"Left out {name}: this kernel has no kprobes.")
        else:
            tools[name] = tool
    return tools


def compare(tools: dict[str, str], folder: Path, rounds: int) -> None:
    """Tools take turns, so that a drift in the machine's speed falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(rounds):
        for name, tool in tools.items():
            times[name].append(ping_pong(tool, folder))
    print(f"\n{'a round trip':22}{'median µs':>10}{'quartiles':>16}{'slower by':>11}")
    baseline = statistics.median(times["nothing"])
    for name, values in times.items():
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        print(f"{name:22}{median:10.3f}{low:9.3f}-{high:6.3f}{median / baseline - 1:11.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, choices=range(2, 100), metavar="N")
    options = parser.parse_args()
    tools = usable_tools()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = ROOT / "tests/workloads/waits.c"
        subprocess.run(["cc", "-O2", "-pthread", "-o", folder / "waits", source], check=True)
        compare(tools, folder, options.rounds)


if __name__ == "__main__":
    main()
