"""The duty cycle, and captures through /debug/pprof/profile."""

import contextlib
import itertools
import statistics
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import cpu_seconds, run, wait_until
from pprof import Profile
from stored_history import read_slices


def url_of(agent, **parameters):
    return f"http://127.0.0.1:{agent.port}/debug/pprof/profile?{urlencode(parameters)}"


def capture(agent, **parameters):
    with urllib.request.urlopen(url_of(agent, **parameters), timeout=120) as response:
        return Profile(response.read())


def seconds_of(profile):
    return profile.message.duration_nanos / 1e9


def windows_of(agent, kind):
    return [window for window in read_slices(agent.data_dir) if window.type == kind]


def test_each_type_keeps_its_own_cycle_and_its_rate(make_agent, spawn):
    """A thread that sleeps spends one second a second, whichever part of the time is profiled."""
    flags = ["--profile", "cpu,wall", "--duty-cycle", "wall=400ms/1s", "--interval", "10s"]
    agent = make_agent(*flags, targets=[spawn("sleep", 1000)]).start()
    wait_until(lambda: len(windows_of(agent, "wall")) >= 6, "six turns")
    agent.stop()
    assert "taking wall for 400ms in every 1s" in agent.log
    turns = windows_of(agent, "wall")[1:-1]
    assert statistics.median(w.profiled_ns for w in turns) == pytest.approx(0.4e9, rel=0.3)
    gaps = [b.start_ns - a.start_ns for a, b in itertools.pairwise(turns)]
    assert statistics.median(gaps) == pytest.approx(1e9, rel=0.2)
    rates = [w.stacks.total() / w.profiled_ns for w in turns]
    assert statistics.median(rates) == pytest.approx(1, rel=0.2)
    always = windows_of(agent, "cpu")
    elapsed = always[-1].end_ns - always[0].start_ns
    assert sum(w.profiled_ns for w in always) == pytest.approx(elapsed, rel=0.01)


def test_nothing_is_sampled_or_sent_during_a_rest(make_agent, fake):
    agent = make_agent("--duty-cycle", "300ms/1s", "--pyroscope", fake.url, "--history").start()
    wait_until(lambda: len(agent.kept()) >= 9, "some turns")
    assert agent.get("/healthz")[0] == 200
    agent.stop()
    windows = windows_of(agent, "cpu")
    profiled = sum(w.profiled_ns for w in windows)
    assert 0.15 < profiled / (windows[-1].end_ns - windows[0].start_ns) < 0.65
    samples = sum(w.stacks.total() for w in windows)
    assert samples == sum(p.stacks.total() for p in fake.profiles) == agent.logged_samples()
    assert samples * windows[0].period < 1.1 * profiled
    assert "duty cycle: 300ms in every 1s; values are not scaled up" in fake.profiles[0].comments


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("10s", "give two durations"),
        ("5m/10s", "5m does not fit in 10s"),
        ("1ms/1s", "at least 100ms"),
        ("gpu=1s/2s", "gpu"),
    ],
)
def test_a_wrong_cycle_is_refused(make_agent, value, message):
    status, log = make_agent("--duty-cycle", value).refusal()
    assert (status, message in log) == (2, True), log


def test_captures_overlap_and_choose_their_service(make_agent, spawn, worker):
    first, second = spawn(worker("first"), 1000), spawn(worker("second"), 1000)
    agent = make_agent("--interval", "1m", targets=[first, second]).start()
    before = cpu_seconds(first.pid)
    with ThreadPoolExecutor() as pool:
        chosen = pool.submit(capture, agent, seconds=2, match='service_name="first"')
        everything = pool.submit(capture, agent, seconds=1).result()
        chosen = chosen.result()
    used = cpu_seconds(first.pid) - before
    assert 2 <= seconds_of(chosen) < 3
    assert 1 <= seconds_of(everything) < 2
    assert {sample.labels["service_name"] for sample in everything} == {"first", "second"}
    assert chosen.share(lambda sample: "first_work" in sample.user) > 0.9
    assert used * 0.2 < chosen.seconds < used * 1.1
    agent.stop()
    assert sum(w.stacks.total() for w in agent.kept()) == agent.logged_samples()


def test_go_tool_pprof_wakes_a_type_that_rests(make_agent, tmp_path):
    agent = make_agent("--duty-cycle", "100ms/24h").start()
    url = url_of(agent, match='service_name="branches"')
    environment = ["env", f"PPROF_TMPDIR={tmp_path}"]
    result = run(*environment, "go", "tool", "pprof", "-top", "-seconds", "1", url)
    assert (result.returncode, " spin" in result.stdout) == (0, True), result.stderr
    agent.wait_for_windows(2)
    samples = agent.logged_samples()
    agent.wait_for_windows(3)
    assert agent.logged_samples() == samples > 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"seconds": "0"}, "seconds: give a whole number from 1 to 600"),
        ({"seconds": "601"}, "seconds:"),
        ({"type": "wall"}, "this agent takes only cpu"),
        ({"match": "a="}, "match:"),
    ],
)
def test_a_wrong_capture_is_refused(make_agent, parameters, message):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        capture(make_agent().start(), **parameters)
    assert (refusal.value.code, message in refusal.value.read().decode()) == (400, True)


def test_a_capture_does_not_hold_up_the_end(make_agent):
    agent = make_agent("--interval", "1m").start()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(capture, agent, seconds=600)
        agent.wait_for_metric(1, "wick_windows_total")
        agent.stop()
        assert waiting.exception()


def test_clients_that_leave_at_once_cannot_end_windows_at_will(make_agent):
    agent = make_agent("--interval", "1m").start()
    began = time.monotonic()
    for _ in range(40):
        with contextlib.suppress(OSError):
            urllib.request.urlopen(url_of(agent, seconds=600), timeout=0.04).close()
    agent.stop()
    windows = agent.log.count(" samples in ")
    assert 2 <= windows <= 2 * (time.monotonic() - began) + 2
