"""What arrives, by every route, while all is well."""

import os
import re
import signal
import socket
import threading
import time
from collections import Counter

import pytest

from harness import burn, wait_until

from .agents import by_window
from .fakes import Answer

TYPES = {
    "pyroscope": "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
    "parca": "parca_agent:samples:count:cpu:nanoseconds",
    "otlp": "process_cpu:samples:count:cpu:nanoseconds",
}
ROUTES = [
    {"pyroscope": "http", "parca": "grpc", "otlp": "http"},
    {"parca": "grpc-web", "otlp": "grpc"},
    {"otlp": "grpc-web"},
]


def flags_for(routes, servers):
    pairs = ([f"--{n}", servers[n].url, f"--{n}-protocol", routes[n]] for n in routes)
    return [word for pair in pairs for word in pair]


@pytest.mark.parametrize("routes", ROUTES, ids=lambda routes: "+".join(routes.values()))
def test_every_backend_gets_every_window(make_agent, make_fake, routes):
    fakes = {name: make_fake(protocol) for name, protocol in routes.items()}
    agent = make_agent(*flags_for(routes, fakes), "--history", "--label", 'zone=é "1"\n').start()
    wait_until(lambda: all(len(fake.profiles) >= 3 for fake in fakes.values()), "profiles")
    agent.stop()

    windows = agent.kept_windows()
    total = sum(windows.values(), Counter())
    assert total.total() == agent.logged_samples()
    chain = "spin (left|right) (left|right) left main"
    assert re.match(chain, " ".join(total.most_common(1)[0][0]))
    labels = {"service_name": "branches", "node": socket.gethostname(), "zone": 'é "1"\n'}
    for name, fake in fakes.items():
        assert by_window(fake.profiles) == windows
        assert all((p.type, p.labels) == (TYPES[name], labels) for p in fake.profiles)
        assert len({request.peer for request in fake.requests}) == 1, "one connection serves"
    assert not (agent.data_dir / "spool").exists()
    assert "warning" not in agent.log


def test_series_do_not_grow_with_processes_unless_asked(make_agent, make_fake, spawn):
    churn = spawn(
        "sh", "-c", "while :; do sh -c 'i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done'; done"
    )
    plain, detailed = make_fake(), make_fake()
    agents = [
        make_agent("--pyroscope", plain.url, "--label", "node=", targets=[churn]).start(),
        make_agent("--pyroscope", detailed.url, "--send-label", "pid", targets=[churn]).start(),
    ]
    wait_until(
        lambda: len({profile.labels["pid"] for profile in detailed.profiles}) >= 20, "20 processes"
    )
    for agent in agents:
        agent.stop()
    assert {tuple(profile.labels.items()) for profile in plain.profiles} == {
        (("service_name", "sh"),)
    }
    assert not agents[0].kept()


def test_names_that_are_not_text_still_arrive(make_agent, make_fake, spawn, branches, tmp_path):
    # The kernel cuts this at 15 bytes, in the middle of a character.
    link = os.fsencode(tmp_path) + b'/..\xff\n\x1b[0m"{a=b}' + "€".encode()
    os.symlink(branches, link)
    routes = ROUTES[0]
    fakes = {name: make_fake(protocol) for name, protocol in routes.items()}
    flags = [*flags_for(routes, fakes), "--send-label", "thread", "--history"]
    agent = make_agent(*flags, targets=[spawn(os.fsdecode(link))]).start()
    wait_until(lambda: all(fake.profiles for fake in fakes.values()), "profiles")
    agent.stop()
    for fake in fakes.values():
        assert by_window(fake.profiles) == agent.kept_windows()
        assert fake.profiles[0].labels["thread"] == '..\ufffd\n\x1b[0m"{a=b}\ufffd'
    assert {labels["thread"] for labels in agent.kept()[0].label_sets} == {
        fake.profiles[0].labels["thread"]
    }


def test_more_stacks_than_pyroscope_takes_are_split(make_agent, make_fake, spawn, branches):
    pyroscope, otlp = make_fake(), make_fake()
    target = spawn(branches, "30")
    flags = ["--pyroscope", pyroscope.url, "--otlp", otlp.url, "--shutdown-timeout", "2m"]
    agent = make_agent(
        *flags, "--history", "-F", "4999", "--interval", "1m", targets=[target]
    ).start()
    burn(target.pid, 3.8)
    agent.stop()
    (stacks,) = agent.kept_windows().values()
    assert len(stacks) > 16000
    for fake in (pyroscope, otlp):
        assert by_window(fake.profiles) == agent.kept_windows()


def test_a_request_that_is_too_large_arrives_in_pieces(make_agent, make_fake, spawn, branches):
    routes = {"pyroscope": "http", "parca": "grpc", "otlp": "http"}
    fakes = {name: make_fake(protocol) for name, protocol in routes.items()}
    for fake in fakes.values():
        fake.intercept = lambda request, fake=fake: (
            len(request.message) > len(fake.requests[0].message) / 2
            and Answer(413, "received message larger than max")
        )
    target = spawn(branches, "30")
    flags = ["--history", "-F", "4999", "--interval", "1m", "--shutdown-timeout", "2m"]
    agent = make_agent(*flags_for(routes, fakes), *flags, targets=[target]).start()
    burn(target.pid, 0.3)
    agent.stop()
    ((start_ns, stacks),) = agent.kept_windows().items()
    for name, fake in fakes.items():
        assert len(fake.profiles) >= 2 and min(p.time_ns for p in fake.profiles) == start_ns
        assert sum((profile.stacks for profile in fake.profiles), Counter()) == stacks
        assert {(p.type, p.labels["service_name"]) for p in fake.profiles} == {
            (TYPES[name], "branches")
        }
    assert "rejected" not in agent.log and not agent.spooled()


def test_a_size_limit_on_the_way_is_learned(make_agent, fake, spawn, branches):
    fake.intercept = lambda request: len(request.message) > 20000 and Answer(413, "too large")
    flags = ["--otlp", fake.url, "-F", "4999", "--interval", "300ms"]
    agent = make_agent(*flags, targets=[spawn(branches, "30")]).start()
    agent.wait_for_log("otlp: profiles are now split at .* --otlp-max-size")
    agent.wait_for_windows(1)
    agent.wait_for_empty_spool()
    rejected = agent.metric("wick_pushes_total", result="rejected")
    agent.wait_for_metric(len(fake.profiles) + 5, "wick_pushes_total", result="delivered")
    assert agent.metric("wick_pushes_total", result="rejected") == rejected


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_slow_server_gets_several_pushes_at_once(make_agent, make_fake, protocol):
    fake, crowd = make_fake(protocol), threading.Barrier(4)

    def hold_until_four_are_there(request):
        """The first three pass, which lets the agent send more at a time."""
        if len(fake.requests) > 3 and not crowded.is_set():
            crowd.wait(60)
            crowded.set()

    crowded = threading.Event()
    fake.intercept = hold_until_four_are_there
    flags = ["--otlp", fake.url, "--otlp-protocol", protocol, "--push-timeout", "1m"]
    agent = make_agent(*flags, "--push-concurrency", "4", "--history").start()
    wait_until(lambda: len(fake.profiles) >= 12, "profiles")
    agent.stop()
    assert by_window(fake.profiles) == agent.kept_windows()
    assert len({request.peer for request in fake.requests}) == 4


def test_each_agent_pushes_at_its_own_moment(make_agent, make_fake):
    fakes = [make_fake() for _ in range(3)]
    flags = ["--pyroscope", fakes[0].url, "--otlp", fakes[1].url, "--parca", fakes[2].url]
    agent = make_agent(*flags, "--parca-protocol", "grpc-web", "--push-spread", "1s")
    started = time.monotonic()
    agent.start()
    wait_until(lambda: all(fake.requests for fake in fakes), "a request")
    delays = []
    for fake in fakes:
        number, unit = re.search(rf"{fake.url} \(.*, ([\d.]+)(\w+) after", agent.log).groups()
        delays.append(float(number) * {"s": 1, "ms": 1e-3, "us": 1e-6}[unit])
        assert fake.requests[0].time - started > delays[-1]
    assert len(set(delays)) > 1 and max(delays) <= 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_the_last_window(make_agent, fake, busy, number):
    agent = make_agent("--pyroscope", fake.url, "--interval", "10m").start()
    burn(busy.pid, 0.1)
    agent.stop(number)
    (profile,) = fake.profiles
    assert profile.stacks.total() == agent.logged_samples() > 0
