import subprocess
from contextlib import ExitStack

import pytest

from delivery.agents import Agent

from . import shop
from .browser import Browser
from .made_up import fill_history


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """No test may leave a script error, a breach of the page's policy, or an alert."""
    yield chromium
    assert chromium.problems() == []


@pytest.fixture(scope="session")
def idle():
    with subprocess.Popen(["sleep", "3600"]) as process:
        yield process
        process.kill()


@pytest.fixture
def make_agent(idle, tmp_path_factory):
    """An agent with nothing to sample, which has not started yet. Later flags win."""
    with ExitStack() as stack:

        def make_agent(*flags):
            agent = Agent(["--pid", idle.pid, *flags], tmp_path_factory.mktemp("agent"))
            stack.callback(agent.close)
            return agent

        yield make_agent


@pytest.fixture(scope="session")
def agent(idle, tmp_path_factory):
    """Its history is that of shop.py."""
    agent = Agent(["--pid", idle.pid, "--interval", "10m"], tmp_path_factory.mktemp("agent"))
    fill_history(agent.data_dir, shop.history())
    agent.start()
    agent.url = f"http://127.0.0.1:{agent.port}/"
    yield agent
    agent.close()
