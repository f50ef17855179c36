"""Runs an agent through churn with a failing backend, and checks that it levels off and loses
nothing. `make soak` gives it a PID and a network namespace of its own."""

import argparse
import os
import re
import resource
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from backend import MOODS, PUSH_TIMEOUT, FailingBackend
from churn import Churn, run
from containers import cgroup_tree
from delivery.agents import Agent
from gauges import Gauge, read_gauges
from harness import wait_until
from levelling import trend_of

FREQUENCY = 99
READINGS = 360
LONGEST_HOLD = 30
# Caches take some four minutes to fill, which must fit in the first quarter.
SHORTEST_TREND = 15 * 60
# Short windows and small stores age the agent by hours in minutes.
FLAGS = f"""
    --frequency {FREQUENCY} --interval 2s --push-timeout {PUSH_TIMEOUT}s --history
    --table-memory 1MiB --cache-size 4MiB --spool-size 512KiB --history-size 512KiB
""".split()


@dataclass
class Finding:
    what: str
    figures: str
    is_good: bool | None  # None if the run was too short to tell.


def duration(text: str) -> int:
    found = re.fullmatch(r"(\d+)([smh]?)", text)
    seconds = int(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 0
    if seconds < 60:
        raise argparse.ArgumentTypeError("give a minute or more, as in 90s, 10m or 2h")
    return seconds


def cpu_seconds() -> float:
    """Of every process in the namespace, once they have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def watch(agent: Agent, backend: FailingBackend, churn: Churn, seconds: int) -> list[Finding]:
    series: dict[Gauge, list[float]] = defaultdict(list)
    held = 0
    start = shown = time.monotonic()
    while time.monotonic() < start + seconds:
        time.sleep(max(seconds / READINGS, 1))
        assert agent.process.poll() is None, f"the agent has ended:\n{agent.log[-2000:]}"
        gauges = read_gauges(agent.process.pid, agent.data_dir)
        for gauge, value in gauges.items():
            series[gauge].append(value)
        held = max(held, churn.filesystems.held(LONGEST_HOLD))
        backend.samples()
        if time.monotonic() > shown + seconds / 15:
            shown = time.monotonic()
            values = ", ".join(f"{value:.4g} {gauge.name}" for gauge, value in gauges.items())
            print(f"{shown - start:5.0f} s: {values}", file=sys.stderr)
    findings = [Finding(f"filesystems held for {LONGEST_HOLD} s", str(held), not held)]
    for gauge, readings in series.items():
        trend = trend_of(readings)
        figures = f"{trend.early:.1f} early, {trend.late:.1f} late, {trend.peak:.1f} at most"
        is_level = trend.is_level(gauge.slack) if seconds >= SHORTEST_TREND else None
        findings.append(Finding(gauge.name, figures, is_level))
    return findings


def settle(agent: Agent, backend: FailingBackend, cpu_before: float) -> list[Finding]:
    """Lets the backend catch up, stops the agent, and compares everyone's counts."""
    backend.has_recovered = True
    wait_until(lambda: not agent.spooled(), "the spool to empty", 600)
    outcomes = re.findall(
        r'^wick_export_samples_total{backend="pyroscope",outcome="(\w+)"} (\d+)',
        agent.get("/metrics")[1],
        re.M,
    )
    dropped = sum(int(count) for outcome, count in outcomes if outcome != "delivered")
    failed = agent.metric("wick_pushes_total") - agent.metric(
        "wick_pushes_total", result="delivered"
    )
    agent.stop()
    cpu = cpu_seconds() - cpu_before
    windows = re.findall(r"(\d+) samples in .* (\d+) lost", agent.log)
    taken, lost = (sum(map(int, column)) for column in zip(*windows))
    received = backend.samples()
    return [
        Finding("pushes that failed", f"{failed:.0f}", failed > 0),
        Finding(
            "samples",
            f"{taken} taken = {received} received + {dropped} dropped + {lost} lost",
            taken == received + dropped + lost,
        ),
        Finding(
            "CPU time",
            f"{taken / FREQUENCY:.1f} s sampled, {cpu:.1f} s by the kernel",
            abs(taken / FREQUENCY - cpu) < 0.1 * cpu,
        ),
    ]


def soak(folder: Path, tree: str, seconds: int) -> list[Finding]:
    # Whole turns of the moods in each quarter, so that the quarters compare.
    backend = FailingBackend(seconds / 4 / len(MOODS) / max(seconds // 900, 1))
    churn = Churn(folder, tree)
    agent = Agent([*FLAGS, "--pyroscope", backend.url], folder / "agent").start()
    cpu_before = cpu_seconds()
    churn.start()
    try:
        findings = watch(agent, backend, churn, seconds)
    finally:
        churn.stop()
    done = ", ".join(f"{count} {what}" for what, count in sorted(churn.done.items()))
    return [
        Finding("churn", "; ".join([done, *churn.failures[:3]]), not churn.failures),
        *findings,
        *settle(agent, backend, cpu_before),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=duration, default="30m", help="by default 30m")
    seconds = parser.parse_args().duration
    if os.getpid() != 1:
        parser.error("it needs namespaces of its own; run `make soak`")
    run("ip", "link", "set", "lo", "up")
    for name in [name for name in os.environ if re.match(r"(?i)wick_|debuginfod_|.*_proxy$", name)]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="wick-soak-") as folder, cgroup_tree() as tree:
        findings = soak(Path(folder), tree, seconds)
    for finding in findings:
        verdict = {True: "ok", False: "FAILED", None: "-"}[finding.is_good]
        print(f"{verdict:8}{finding.what:28}{finding.figures}")
    if seconds < SHORTEST_TREND:
        print(f"Growth is judged only in runs of {SHORTEST_TREND // 60} minutes or more.")
    return any(finding.is_good is False for finding in findings)


if __name__ == "__main__":
    sys.exit(main())
