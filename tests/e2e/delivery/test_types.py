"""Several types of profile from one agent: their names at each backend, and their totals."""

import statistics

import pytest

from harness import wait_until

NAMES = {
    "pyroscope": {
        "offcpu:offcpu:nanoseconds::",
        "wall:wall:nanoseconds:wall:nanoseconds",
    },
    "parca": {
        "parca_agent:wallclock:nanoseconds:samples:count",
        "fgprof:time:nanoseconds:wallclock:nanoseconds",
    },
    "otlp": {"off_cpu:off_cpu:nanoseconds::", "wall:wall:nanoseconds:wall:nanoseconds"},
}


@pytest.fixture
def stuck(spawn, build):
    return spawn(build("waits.c"), "stuck", 1)


def test_each_backend_gets_the_names_that_it_knows(make_agent, make_fake, stuck):
    fakes = {name: make_fake("grpc" if name == "parca" else "http") for name in NAMES}
    flags = [word for name, fake in fakes.items() for word in (f"--{name}", fake.url)]
    agent = make_agent(
        *flags,
        "--profile",
        "offcpu,wall",
        "--skip-states",
        "condition,poll,child,network,pipe,sleep",
        targets=[stuck],
    ).start()
    for name, fake in fakes.items():
        wait_until(
            lambda f=fake, n=name: (
                {p.type for p in f.profiles if p.labels["state"] == "lock"} == NAMES[n]
            ),
            name,
        )
    agent.stop()
    assert "warning" not in agent.log


def test_an_agent_without_root_reads_blocked_threads(make_agent, fake, stuck):
    flags = [
        "--user",
        "nobody",
        "--cache-dir",
        "off",
        "--profile",
        "offcpu",
        "--pyroscope",
        fake.url,
    ]
    make_agent(*flags, targets=[stuck]).start()
    wait_until(
        lambda: any("stuck_on_mutex" in s for p in fake.profiles for s in p.stacks), "stacks"
    )


@pytest.mark.parametrize(("interval", "frequency"), [("200ms", 199), ("500ms", 19)])
def test_a_blocked_thread_counts_in_every_window(make_agent, stuck, interval, frequency):
    """Whatever the rate and the window, and for each new agent only from its own start."""
    flags = ["--profile", "offcpu", "--interval", interval, "-F", frequency]
    agent = make_agent(*flags, targets=[stuck]).start()
    agent.wait_for_windows(1)  # It has waited for the files to be indexed.
    agent.wait_for_windows(4)
    assert "timer tick" not in agent.get("/readyz")[1]
    agent.stop()
    windows = agent.kept()
    assert {window.type for window in windows} == {"offcpu"}
    # Seven threads and the child process. After a slow sweep, time counts in a later window.
    each = [window.stacks.total() / 8 for window in windows]
    errors = [abs(time - window.profiled_ns) for time, window in zip(each, windows)]
    assert len(windows) >= 3 and statistics.median_low(errors) < 0.1e9
    length = windows[-1].end_ns - windows[0].start_ns
    assert sum(each) == pytest.approx(length, rel=0.05, abs=0.2e9)
    assert any("stuck_on_mutex" in stack for window in windows for stack in window.stacks)
