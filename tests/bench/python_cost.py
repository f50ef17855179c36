"""Compares wick with py-spy on Sphinx building a manual: what each finds, and what each costs."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from host import Cgroup
from meter import Meter, bpf_statistics, numbers_in

HERTZ = 99
SETTLING_SECONDS = 12
REQUIREMENTS = ["py-spy==0.4.1", "sphinx==8.1.3"]

CONFIGURATION = "extensions = ['sphinx.ext.autodoc', 'sphinx.ext.viewcode']"
MODULES = ["argparse", "json", "logging", "pathlib", "tarfile"]
# Nothing here blocks, so each time that it gives up the CPU it has been stopped.
BUILD_FOREVER = """
import sys
from sphinx.cmd.build import build_main
while True:
    build_main(["-Q", "-E", "-a", sys.argv[1], sys.argv[1] + "/html"])
"""


@dataclass
class Cost:
    core_percent: float
    pauses: int


def install(folder: Path) -> Path:
    if not (folder / "bin/py-spy").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
    return folder / "bin"


def write_manual(folder: Path) -> None:
    (folder / "conf.py").write_text(CONFIGURATION)
    parts = [f".. automodule:: {name}\n   :members:\n" for name in MODULES]
    (folder / "index.rst").write_text("Manual\n======\n\n" + "\n".join(parts))


def pauses_of(pid: int) -> int:
    return numbers_in(Path(f"/proc/{pid}/status"))["voluntary_ctxt_switches"]


def measure(command: list[str], target: int, seconds: int) -> Cost:
    with Cgroup("tool") as cgroup:
        quiet = subprocess.DEVNULL
        tool = subprocess.Popen(cgroup.wrap(command), stdout=quiet, stderr=quiet)
        meter = Meter(cgroup)
        time.sleep(SETTLING_SECONDS)
        meter.poll()
        cpu_ns, pauses, start = meter.cpu_ns(), pauses_of(target), time.monotonic()
        time.sleep(seconds)
        meter.poll()
        share = (meter.cpu_ns() - cpu_ns) / 1e9 / (time.monotonic() - start)
        cost = Cost(100 * share, pauses_of(target) - pauses)
        tool.send_signal(signal.SIGINT)
        tool.wait()
    return cost


def wick_functions(profile: Path) -> Counter[str]:
    """Time goes to the innermost Python function, as it does in py-spy."""
    counts: Counter[str] = Counter()
    report = [os.environ["WICK"], "report", str(profile), "-o", "-", "--format", "speedscope"]
    document = json.loads(subprocess.check_output(report))
    frames = document["shared"]["frames"]
    for stack, weight in zip(*(document["profiles"][0][key] for key in ("samples", "weights"))):
        for frame in (frames[index] for index in reversed(stack)):
            if frame.get("file", "").endswith((".py", ">", ".html")):
                counts[f"{frame['name'].rpartition('.')[2]} ({Path(frame['file']).name})"] += weight
                break
    return counts


def spy_functions(folded: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in folded.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        name, _, place = stack.rpartition(";")[2].partition(" (")
        counts[f"{name} ({Path(place.rpartition(':')[0]).name})"] += int(count)
    return counts


def compare_shares(spy: list[str], target: int, folder: Path, seconds: int) -> None:
    """Both watch the same seconds."""
    duration = ["--pid", str(target), "-d"]
    ours = [os.environ["WICK"], "record", "-F", "499", "-o", f"{folder}/wick.pb.gz"]
    ours += ["--cache-dir", f"{folder}/cache"]
    theirs = [*spy, "--rate", "200", "--duration", str(seconds)]
    with subprocess.Popen([*ours, *duration, f"{seconds}s"], stderr=subprocess.DEVNULL):
        subprocess.run(theirs, stdout=subprocess.DEVNULL, check=True)
    found = [wick_functions(folder / "wick.pb.gz"), spy_functions(folder / "spy.folded")]
    print(f"{'own time, %':48}{'wick':>8}{'py-spy':>8}   ({found[1].total()} samples of py-spy)")
    for name, _ in found[1].most_common(10):
        print(f"{name:48}" + "".join(f"{100 * each[name] / each.total():8.1f}" for each in found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=int, default=30, help="seconds for each measurement")
    seconds = parser.parse_args().duration
    tools = install(Path(os.environ["WICK"]).parent / "python-bench")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name, Cgroup("sphinx") as cgroup:
        folder = Path(name)
        write_manual(folder)
        command = cgroup.wrap([str(tools / "python"), "-c", BUILD_FOREVER, name])
        target = subprocess.Popen(command).pid
        time.sleep(5)
        spy = [str(tools / "py-spy"), "record", "--pid", str(target), "--format", "raw"]
        spy += ["--output", f"{folder}/spy.folded"]
        compare_shares(spy, target, folder, seconds)

        agent = [os.environ["WICK"], "agent", "--pid", str(target), "--listen", "off"]
        # The cache that the first part has warmed, as on a host where wick has run for a while.
        agent += ["--cache-dir", f"{folder}/cache"]
        commands = {
            "wick agent": [*agent, "-F", str(HERTZ), "--data-dir", f"{folder}/data"],
            "py-spy --native": [*spy, "--rate", str(HERTZ), "--native"],
        }
        with bpf_statistics():
            costs = {tool: measure(words, target, seconds) for tool, words in commands.items()}
    print(f"\n{f'at {HERTZ} Hz':20}{'% of a core':>12}{'pauses':>8}")
    for tool, cost in costs.items():
        print(f"{tool:20}{cost.core_percent:12.2f}{cost.pauses:8}")
    ours, theirs = costs.values()
    print(f"wick costs {ours.core_percent / theirs.core_percent:.3f} of what py-spy does")


if __name__ == "__main__":
    main()
