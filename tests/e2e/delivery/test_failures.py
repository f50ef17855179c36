"""Backends and disks that fail."""

import email.utils
import re
import signal
import subprocess
import threading
import time

import pytest

from harness import wait_until

from .agents import by_window
from .fakes import Answer
from .relay import FAULTS
from .test_backends import flags_for


def wait_until_all_is_spooled(agent, busy):
    """Stops the workload, so that a kill finds no window under way."""
    agent.pause_workload(busy)

    def is_settled():
        spooled = sum(int(path.stem.split("-")[2]) for path in agent.spooled())
        kept = sum(stacks.total() for stacks in agent.kept_windows().values())
        return spooled == kept == agent.logged_samples()

    wait_until(is_settled, "every window to be spooled")


@pytest.mark.parametrize("fault", FAULTS)
def test_every_window_arrives_once_after_an_outage_and_a_restart(
    make_agent, make_fake, make_relay, fault
):
    routes = {
        "pyroscope": "http",
        "parca": "grpc-web" if fault == "errors" else "grpc",
        "otlp": "http",
    }
    fakes = {name: make_fake(protocol) for name, protocol in routes.items()}
    relays = {name: make_relay(fake, fault) for name, fake in fakes.items()}
    flags = [*flags_for(routes, relays), "--history", "--shutdown-timeout", "0s"]
    flags += ["--push-concurrency", "16"]
    agent = make_agent(*flags, *(["--push-timeout", "1s"] if fault == "hang" else [])).start()
    wait_until(lambda: len(agent.spooled()) >= 6, "spooled pushes")
    agent.stop()
    agent.command += [
        "--shutdown-timeout",
        "1m",
        "--push-timeout",
        "2s" if fault == "hang" else "1m",
    ]
    agent.start()
    for name in routes:
        agent.wait_for_log(f"warning: {name}: cannot push")
    for relay in relays.values():
        relay.heal()
    agent.wait_for_empty_spool()
    agent.stop()
    for fake in fakes.values():
        assert by_window(fake.profiles) == agent.kept_windows()


def test_the_spool_survives_a_kill_and_a_damaged_entry(make_agent, fake, busy):
    fake.intercept = lambda request: Answer(503)
    agent = make_agent("--pyroscope", fake.url, "--history").start()
    wait_until(lambda: len(agent.spooled()) >= 5, "spooled pushes")
    wait_until_all_is_spooled(agent, busy)
    agent.stop(signal.SIGKILL)
    tried = {request.message for request in fake.requests}
    damaged = agent.spooled()[2]
    damaged.write_bytes(damaged.read_bytes()[:-1])
    (damaged.parent / ".wick-draft-0").write_text("half written")

    fake.intercept = lambda request: None
    agent.start().wait_for_empty_spool()
    time_ns, _, samples = damaged.stem.split("-")
    assert agent.metric("wick_export_samples_total", outcome="damaged") == int(samples)
    agent.stop()
    assert f"{damaged} with {samples} samples: the file is damaged" in agent.log
    assert by_window(fake.profiles) == {
        t: s for t, s in agent.kept_windows().items() if t != int(time_ns)
    }
    times = [profile.time_ns for profile in fake.profiles]
    assert times == sorted(times, reverse=True), "fresh data goes first"
    assert len(tried - {request.message for request in fake.requests[-len(times) :]}) <= 1, (
        "same bytes"
    )
    assert list(damaged.parent.iterdir()) == []


def test_a_push_under_way_at_shutdown_is_finished_and_not_repeated(make_agent, fake):
    release = threading.Event()
    fake.intercept = lambda request: release.wait(60) and None
    agent = make_agent("--pyroscope", fake.url, "--history", "--shutdown-timeout", "1m").start()
    wait_until(lambda: fake.requests, "a request")
    agent.process.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        agent.process.wait(0.5)
    release.set()
    agent.stop()
    assert by_window(fake.profiles) == agent.kept_windows()
    assert not agent.spooled()


def test_a_silent_backend_delays_nothing_else_and_memory_is_capped(
    make_agent, fake, make_relay, spawn, branches
):
    silent = make_relay(fake, "hang")
    flags = ["--pyroscope", fake.url, "--otlp", silent.url, "--push-timeout", "10m", "-F", "4999"]
    caps = ["--queue-size", "16KiB", "--spool-size", "32KiB", "--shutdown-timeout", "0s"]
    agent = make_agent(*flags, *caps, targets=[spawn(branches, "30")]).start()
    agent.wait_for_metric(1, "wick_export_samples_total", backend="otlp", outcome="spool_full")
    wait_until(lambda: len(fake.profiles) >= 5, "profiles")
    assert agent.metric("wick_pushes_total", backend="otlp") == 0
    wait_until(
        lambda: agent.metric("wick_queue_bytes", backend="otlp") <= 16384, "the queue to shrink"
    )
    agent.stop()
    # The cap is for each backend, and the other may have had a push under way.
    sizes = [path.stat().st_size for path in agent.spooled() if path.parent.name == "otlp"]
    assert 0 < sum(sizes) <= 32768


@pytest.mark.parametrize("protocol", ["http", "grpc", "grpc-web"])
def test_a_rejection_is_reported_and_blocks_nothing(make_agent, make_fake, protocol):
    fake = make_fake(protocol)
    fake.intercept = lambda request: len(fake.requests) == 1 and Answer(400, "bad\n\x1b[1m café")
    agent = make_agent("--otlp", fake.url, "--otlp-protocol", protocol, "--history").start()
    wait_until(lambda: len(fake.profiles) >= 2, "profiles")
    rejected = agent.metric("wick_export_samples_total", outcome="rejected")
    agent.stop()
    assert re.search(
        rf"otlp rejected {rejected:.0f} samples of branches: .*bad \\x1b\[1m café\n", agent.log
    )
    assert by_window(fake.profiles) == dict(sorted(agent.kept_windows().items())[1:])


def test_retries_of_a_profile_that_breaks_the_server_end(make_agent, fake):
    fake.intercept = lambda request: request.message == fake.requests[0].message and Answer(500)
    agent = make_agent("--pyroscope", fake.url, "--history").start()
    agent.wait_for_log("gave up on .* samples")
    agent.wait_for_empty_spool()
    agent.stop()
    assert by_window(fake.profiles) == dict(sorted(agent.kept_windows().items())[1:])


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_obeyed(make_agent, fake, form):
    def throttle_once(request):
        wait = 1 if form == "seconds" else email.utils.formatdate(time.time() + 2, usegmt=True)
        return len(fake.requests) == 1 and Answer(429, headers={"Retry-After": wait})

    fake.intercept = throttle_once
    agent = make_agent("--pyroscope", fake.url, "--history").start()
    wait_until(lambda: fake.profiles, "profiles")
    agent.wait_for_empty_spool()
    agent.stop()
    assert fake.requests[1].time - fake.requests[0].time >= 1
    assert by_window(fake.profiles) == agent.kept_windows()


def test_a_web_page_is_not_a_delivery(make_agent, fake):
    agent = make_agent("--pyroscope", f"{fake.url}/wrong").start()
    agent.wait_for_log("HTTP 200 from something that does not speak the protocol; check the URL")
    wait_until(agent.spooled, "spooled pushes")
    assert agent.metric("wick_export_samples_total", outcome="delivered") == 0


def on_small_disk(folder, options):
    """Runs a command with a tmpfs on `folder` that only it sees."""
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder]


def test_a_full_disk_stops_neither_profiling_nor_delivery(make_agent, fake, tmp_path):
    fake.intercept = lambda request: Answer(503)
    disk = tmp_path / "disk"
    agent = make_agent(
        "--pyroscope",
        fake.url,
        "--data-dir",
        disk,
        "--history",
        wrapper=on_small_disk(disk, "size=16k"),
    ).start()
    agent.wait_for_log("No space left on device; pushes wait in memory")
    agent.wait_for_metric(1, "wick_export_samples_total", backend="history", outcome="unwritable")
    assert re.search("pyroscope_spool: degraded: .* No space", agent.get("/healthz")[1])
    wait_until(
        lambda: re.search("history: failing: .* No space", agent.get("/readyz")[1]),
        "the health to change",
    )
    fake.intercept = lambda request: None
    wait_until(lambda: fake.profiles and agent.metric("wick_spool_pushes") == 0, "profiles")
    agent.stop()
    assert sum(profile.stacks.total() for profile in fake.profiles) == agent.logged_samples()


def test_a_read_only_disk_leaves_the_spool_in_memory(make_agent, fake, tmp_path):
    fake.intercept = lambda request: len(fake.requests) <= 2 and Answer(503)
    disk = tmp_path / "disk"
    agent = make_agent(
        "--pyroscope", fake.url, "--data-dir", disk, wrapper=on_small_disk(disk, "ro")
    ).start()
    wait_until(lambda: fake.profiles, "profiles")
    agent.stop()
    assert "Read-only file system; failed pushes will wait in memory" in agent.log
    assert sum(profile.stacks.total() for profile in fake.profiles) == agent.logged_samples()
