"""Metrics, health and the log."""

import fcntl
import json
import os
import re
import socket
import subprocess
from datetime import datetime

from harness import ROOT, WICK, wait_until

from .fakes import Answer

DOCS = ROOT / "docs"


def test_metrics_are_well_formed_documented_and_add_up(make_agent, fake, busy):
    agent = make_agent("--pyroscope", fake.url, "--history").start()
    wait_until(lambda: len(fake.profiles) >= 3, "profiles")
    agent.pause_workload(busy)
    taken = agent.metric("wick_samples_total")
    for backend in ("pyroscope", "history"):
        agent.wait_for_metric(
            taken, "wick_export_samples_total", backend=backend, outcome="delivered"
        )
    assert taken == agent.logged_samples() == sum(p.stacks.total() for p in fake.profiles)
    assert taken == agent.metric("wick_stacks_total")
    assert agent.metric("wick_stacks_total", state="whole") > 0.9 * taken
    assert agent.metric("wick_pushes_total", backend="pyroscope") == len(fake.requests)
    assert agent.metric("wick_export_bytes_total", backend="pyroscope") == sum(
        len(r.message) for r in fake.requests
    )
    assert agent.metric("wick_history_bytes") >= 4096 * len(agent.kept())
    assert 0 < agent.metric("wick_table_used") < agent.metric("wick_table_capacity")
    for name in (
        "process_cpu_seconds_total",
        "process_resident_memory_bytes",
        "wick_bpf_map_bytes",
    ):
        assert agent.metric(name) > 0

    page = agent.get("/metrics")[1]
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=page, text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    manual = (DOCS / "monitoring.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\w+)", page) if f"`{name}" not in manual] == []


def test_every_delivery_flag_is_documented():
    usage = subprocess.check_output([WICK, "agent", "--help"], text=True)
    groups = re.findall(r"^(?:Labels|Delivery|Parca|Logging):\n(.*?)\n\n", usage, re.M | re.S)
    flags = re.findall(r"^ {6}(--[\w-]+)", "\n".join(groups).replace("--parca-", "--NAME-"), re.M)
    manual = "".join(
        (DOCS / f"{name}.md").read_text() for name in ("backends", "history", "monitoring")
    )
    assert len(groups) == 4 and [flag for flag in flags if f"`{flag}" not in manual] == []


def test_health_names_the_failing_stage_and_the_log_stays_short(make_agent, make_fake):
    fake, well = make_fake(), make_fake()
    agent = make_agent("--pyroscope", fake.url, "--otlp", well.url).start()
    assert agent.get("/readyz")[0] == 200

    fake.intercept = lambda request: Answer(503, "the ring is empty")
    agent.wait_for_metric(6, "wick_pushes_total", result="failed")
    status, text = agent.get("/readyz")
    assert status == 503
    assert "pyroscope: failing: HTTP 503: the ring is empty" in text and "otlp: ok" in text
    assert agent.get("/healthz")[0] == 200, "a restart would not help"
    assert agent.metric("wick_stage_state", stage="pyroscope") == 2
    assert agent.log.count("the ring is empty") == 1

    fake.intercept = lambda request: None
    agent.wait_for_log("pyroscope: delivering again")
    assert agent.get("/readyz")[0] == 200

    fake.intercept = lambda request: Answer(400, "never")
    agent.wait_for_metric(3, "wick_suppressed_logs_total")
    assert agent.log.count("never") <= 12
    assert agent.get("/readyz")[0] == 503


def test_health_says_when_nothing_is_collected(make_agent, spawn):
    agent = make_agent(targets=[spawn("sleep", "600")]).start()
    wait_until(
        lambda: "sampling: degraded: no samples for" in agent.get("/healthz")[1],
        "the health to change",
    )
    assert "no samples in" in agent.log


def test_the_listener_shrugs_off_other_requests(make_agent):
    agent = make_agent().start()
    with socket.create_connection(("127.0.0.1", agent.port)) as stalled:
        stalled.sendall(b"GET /metr")
        assert agent.get("/")[0] == 200
        assert agent.get("/profiles")[0] == 404
        assert agent.get("/metrics", "POST")[0] == 405
        assert agent.get("/healthz", "HEAD") == (200, "")
        agent.stop()


def test_json_logs_and_levels(make_agent, fake):
    fake.intercept = lambda request: Answer(400, 'a "quote", a \\ and \x07')
    flags = ["--log-format", "json", "--log-level", "warning", "--listen", "off"]
    agent = make_agent("--pyroscope", fake.url, *flags).launch()
    agent.wait_for_log("rejected")
    agent.stop()
    lines = [json.loads(line) for line in agent.log.splitlines()]
    assert any(line["message"].endswith('a "quote", a \\ and \\x07') for line in lines)
    for line in lines:
        assert line["level"] == "warning"
        assert datetime.strptime(line["time"], "%Y-%m-%dT%H:%M:%S.%f%z").year >= 2025


def test_a_log_that_nobody_reads_stops_nothing(make_agent, fake):
    agent = make_agent("--pyroscope", fake.url)
    agent.log_path.touch()
    reader, writer = os.pipe()
    with open(reader, "rb") as unread, open(writer, "wb", buffering=0) as log:
        size = fcntl.fcntl(log, fcntl.F_GETPIPE_SZ)
        log.write(bytes(size))
        agent.process = subprocess.Popen(agent.command, stderr=log)
        wait_until(lambda: len(fake.profiles) >= 3, "profiles")
        unread.read(size)
        seen = len(fake.profiles)
        wait_until(lambda: len(fake.profiles) >= seen + 3, "more profiles")
        agent.stop()
        log.close()
        assert b" samples in " in unread.read()


def test_runs_that_the_kernel_skipped_count_once(make_agent, build):
    environment = {"LD_PRELOAD": str(build("skipped_runs.c", "-shared", "-fPIC"))}
    agent = make_agent("--profile", "syscall", env=environment).start()
    agent.wait_for_windows(3)
    assert agent.metric("wick_skipped_runs_total") == 3


def test_a_profile_states_the_runs_that_were_skipped(record, build):
    prefix = ["env", f"LD_PRELOAD={build('skipped_runs.c', '-shared', '-fPIC')}"]
    profile = record("--profile", "syscall", "--", "true", prefix=prefix)
    assert "tracepoint runs that the kernel skipped: 3" in profile.comments
