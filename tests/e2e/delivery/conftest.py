import itertools
from contextlib import ExitStack

import pytest

from .agents import Agent
from .fakes import GrpcFake, HttpFake
from .relay import Relay


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def branches(build):
    return build("branches.c")


@pytest.fixture
def busy(spawn, branches):
    """A process that spins under four stacks."""
    return spawn(branches, "2")


@pytest.fixture
def make_agent(request, cleanup, tmp_path, tmp_path_factory):
    """An agent with short windows that has not started yet. Later flags win."""
    numbers = itertools.count()
    cache = tmp_path_factory.getbasetemp() / "agent-cache"

    def make_agent(*flags, targets=None, **options):
        pids = ",".join(str(target.pid) for target in targets or [request.getfixturevalue("busy")])
        quick = ["--pid", pids, "--interval", "100ms", "-F", "499", "--cache-dir", cache]
        # One push at a time keeps their order, however loaded the machine is.
        agent = Agent(
            [*quick, "--push-concurrency", "1", *flags],
            tmp_path / f"agent{next(numbers)}",
            **options,
        )
        cleanup.callback(agent.close)
        return agent

    return make_agent


@pytest.fixture
def make_fake(cleanup):
    fakes = []

    def make_fake(protocol="http", tls=None):
        fakes.append((GrpcFake if protocol == "grpc" else HttpFake)(tls))
        cleanup.callback(fakes[-1].close)
        return fakes[-1]

    yield make_fake
    assert [violation for fake in fakes for violation in fake.violations] == []


@pytest.fixture
def fake(make_fake):
    return make_fake()


@pytest.fixture
def make_relay(cleanup):
    def make_relay(server, fault):
        relay = Relay(server.port, fault)
        cleanup.callback(relay.close)
        return relay

    return make_relay
