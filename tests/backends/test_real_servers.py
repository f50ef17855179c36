"""Pushes a known workload to the real servers, and reads it back through their query APIs."""

import contextlib
import itertools
import os
import re
import shutil
import socket
import time
from collections import Counter
from pathlib import Path

import pytest

from delivery.relay import FAULTS
from delivery.wire import in_samples
from harness import burn

from .servers import TENANT, Parca, Pyroscope

OUTAGE_SECONDS = float(os.environ.get("OUTAGE_SECONDS", 300))
PYROSCOPE_CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
# By server and flag.
TYPES = {
    ("pyroscope", "pyroscope"): PYROSCOPE_CPU,
    ("pyroscope", "otlp"): PYROSCOPE_CPU,
    ("parca", "parca"): "parca_agent:samples:count:cpu:nanoseconds:delta",
    ("parca", "otlp"): "process_cpu:samples:count:cpu:nanoseconds:delta",
}
ROUTES = [
    ("pyroscope", "pyroscope", "http"),
    ("pyroscope", "otlp", "http"),
    ("pyroscope", "otlp", "grpc"),
    ("parca", "parca", "grpc"),
    ("parca", "parca", "grpc-web"),
    ("parca", "otlp", "grpc"),
    ("parca", "otlp", "grpc-web"),
]
CASES = itertools.count()


@pytest.fixture(scope="module")
def pyroscope(request, tmp_path_factory):
    flags = getattr(request, "param", "").split()
    with contextlib.closing(Pyroscope(tmp_path_factory.mktemp("pyroscope"), *flags)) as server:
        yield server


@pytest.fixture(scope="module")
def parca(tmp_path_factory):
    with contextlib.closing(Parca(tmp_path_factory.mktemp("parca"))) as server:
        yield server


@pytest.fixture
def connect(request, make_agent, make_relay):
    """An agent that pushes by one route, under labels of its own."""

    def connect(route, *flags, fault=None, **options):
        name, flag, protocol = route
        server = request.getfixturevalue(name)
        relay = fault and make_relay(server, fault)
        case = f'{next(CASES)} "é"'
        own = [f"--{flag}", (relay or server).url, f"--{flag}-protocol", protocol]
        agent = make_agent(
            *own,
            "--history",
            "--push-concurrency",
            "16",
            "--label",
            f"case={case}",
            *flags,
            **options,
        )
        labels = {"case": case, "service_name": "branches", "node": socket.gethostname()}
        return Link(agent, relay, lambda *times: server.totals(TYPES[name, flag], labels, *times))

    return connect


class Link:
    def __init__(self, agent, relay, query):
        self.agent, self.relay, self.query = agent, relay, query

    def check_every_window(self):
        """Each stack of each window has on the server exactly the count that the agent has."""
        period = self.agent.kept()[0].period
        windows = self.agent.kept_windows()
        starts = sorted(windows)
        edges = [start - 5 * 10**6 for start in starts] + [time.time_ns()]
        for start, (low, high) in zip(starts, itertools.pairwise(edges)):
            assert in_samples(self.query(low, high), period) == windows[start]
        return sum(windows.values(), Counter())


@pytest.mark.parametrize("route", ROUTES, ids="-".join)
def test_stacks_labels_and_totals_arrive(connect, route):
    link = connect(route, "--interval", "1s")
    link.agent.start().wait_for_windows(3)
    link.agent.stop()
    assert "warning" not in link.agent.log
    stacks = link.check_every_window()
    assert stacks.total() == link.agent.logged_samples()
    chains = {stack[: stack.index("main")] for stack, _ in stacks.most_common(4)}
    assert chains == {
        ("spin", *turns, "left") for turns in itertools.product(["left", "right"], repeat=2)
    }


@pytest.mark.parametrize("route", [ROUTES[0], ROUTES[2], ROUTES[3]], ids="-".join)
def test_100_services_keep_up(connect, route, spawn, branches, tmp_path):
    programs = [shutil.copy(branches, tmp_path / f"s{n}") for n in range(100)]
    in_turn = spawn(
        "sh", "-c", 'while :; do for p; do timeout 0.04 "$p"; done; done', "-", *programs
    )
    link = connect(route, "--interval", "10s", "--push-spread", "0s", targets=[in_turn])
    link.agent.start().wait_for_windows(4)
    delivered = link.agent.metric("wick_pushes_total", backend=route[1], result="delivered")
    assert delivered >= 250, "the windows before the last have arrived"
    assert "warning" not in link.agent.log


@pytest.mark.parametrize("route", [*ROUTES[:4], ROUTES[5]], ids="-".join)
def test_50000_stacks_in_one_window_arrive_whole(connect, route, spawn, branches):
    target = spawn(branches, "40")
    link = connect(
        route, "-F", "4999", "--interval", "2m", "--shutdown-timeout", "2m", targets=[target]
    )
    link.agent.start()
    burn(target.pid, 11.5)
    link.agent.stop()
    assert len(link.agent.kept()) == 1
    stacks = link.check_every_window()
    print(f"{len(stacks)} distinct stacks arrived")
    assert len(stacks) >= 50000


def private_bytes(links):
    """Without pages of files, which come and go with what the kernel caches."""
    texts = (Path(f"/proc/{link.agent.process.pid}/status").read_text() for link in links)
    return [1024 * int(re.search(r"RssAnon:\s*(\d+)", text)[1]) for text in texts]


def test_an_outage_with_a_restart_loses_and_repeats_nothing(connect):
    """Every fault on each server that is there, natively and by OTLP, side by side."""
    # The second is for the relay's own errors, which it can only give over HTTP/1.1.
    protocols = {"pyroscope": ("http", "http"), "parca": ("grpc", "grpc-web")}
    defaults = ["-F", "19", "--interval", "10s"]
    links = [
        connect((name, flag, protocols[name][fault == "errors"]), *defaults, fault=fault)
        for name in [name for name in protocols if shutil.which(name)] or protocols
        for flag in (name, "otlp")
        for fault in FAULTS
    ]
    for half in range(2):
        for link in links:
            if half:
                link.agent.stop()
            link.agent.start()
        time.sleep(OUTAGE_SECONDS / 6)
        early = private_bytes(links)
        time.sleep(OUTAGE_SECONDS / 3)
        growth = [late - first for first, late in zip(early, private_bytes(links))]
        print(f"half {half + 1}: private memory grew by at most {max(growth) / 1024:.0f} KiB")
        assert max(growth) < 2 << 20
    for link in links:
        assert len(link.agent.spooled()) >= OUTAGE_SECONDS // 10 - 3
        link.relay.heal()
    for link in links:
        link.agent.wait_for_empty_spool(timeout=120)
        link.agent.stop()
        link.check_every_window()
        assert len(link.agent.kept()) >= OUTAGE_SECONDS // 10
    print(f"{sum(len(link.agent.kept()) for link in links)} windows arrived once")


# Room for a profile of the workload every second or so.
STRICT = """-auth.multitenancy-enabled=true -validation.max-length-label-value=100
    -distributor.ingestion-rate-limit-mb=0.002 -distributor.ingestion-burst-size-mb=0.006"""


@pytest.mark.parametrize("pyroscope", [STRICT], indirect=True, ids=["strict"])
@pytest.mark.parametrize("route", ROUTES[:3], ids="-".join)
class TestStrictPyroscope:
    def test_what_is_throttled_arrives_later(self, pyroscope, connect, route, busy):
        link = connect(route, f"--{route[1]}-tenant", TENANT)
        link.agent.start().wait_for_metric(2, "wick_pushes_total", result="throttled")
        busy.kill()
        link.agent.wait_for_windows(3)
        link.agent.wait_for_empty_spool()
        link.agent.stop()
        link.check_every_window()

    def test_a_rejection_is_final_and_has_its_reason(self, pyroscope, connect, route):
        agent = connect(route, f"--{route[1]}-tenant", "team-b", "--label", "a=" + "b" * 101).agent
        agent.start().wait_for_log("rejected .* samples of branches: .*too long")

    def test_without_a_tenant_profiles_are_kept(self, pyroscope, connect, route):
        connect(route).agent.start().wait_for_log("cannot push .*401.*no org id")
