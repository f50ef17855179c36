"""Ids reach each backend as it wants them, and the history; they never make a series."""

import signal
import subprocess
from urllib.parse import quote

import pytest

from harness import WICK, WORKLOADS, burn, cpu_seconds, run, stolen_seconds, wait_until
from pprof import Profile
from served_requests import KINDS, check_no_foreign_ids, trace_id

from .fakes import Answer
from .wire import parse


@pytest.fixture
def start_server(build, spawn):
    program = build("requests/server.c", WORKLOADS / "requests/variable.c", "-rdynamic")
    return lambda *scene: spawn(program, 1000, *scene, stdout=subprocess.DEVNULL)


def samples_with_ids(fake):
    return [each for profile in fake.profiles for each in profile.with_ids]


@pytest.mark.parametrize(
    ("backend", "protocol", "flags", "ids"),
    [
        ("pyroscope", "http", [], {"span_id"}),
        ("pyroscope", "http", ["--pyroscope-ids", "all"], {"span_id", "trace_id"}),
        ("otlp", "http", [], {"span_id", "trace_id"}),
        ("otlp", "http", ["--otlp-ids", "span"], {"span_id"}),
        ("parca", "grpc", [], None),
    ],
)
def test_ids_travel_on_samples(make_agent, make_fake, start_server, backend, protocol, flags, ids):
    fake = make_fake(protocol)
    flags = [f"--{backend}", fake.url, "--request-labels", "http.route", *flags]
    agent = make_agent(*flags, targets=[start_server()]).start()
    routes = {None, *KINDS}
    wait_until(lambda: {p.labels.get("http_route") for p in fake.profiles} == routes, "each route")
    agent.stop()
    assert {name for p in fake.profiles for name in p.labels} == {
        "service_name",
        "node",
        "http_route",
    }
    assert sum(p.stacks.total() for p in fake.profiles) == agent.logged_samples()
    assert bool(samples_with_ids(fake)) == bool(ids)
    for profile in fake.profiles:
        for labels in profile.with_ids:
            number = int(labels["span_id"], 16)
            assert labels.keys() == ids
            assert labels.get("trace_id", trace_id(number)) == trace_id(number)
            assert profile.labels["http_route"] == KINDS[number % 3]


def test_a_halved_push_keeps_its_links(make_agent, fake, start_server):
    refused = []

    def refuse_one(request):
        links = parse("ExportRequest", request.message).dictionary.links
        if refused or len(links) < 20:
            return None
        refused.extend(link.span_id.hex() for link in links[1:])
        return Answer(413, "too large")

    fake.intercept = refuse_one
    make_agent("--otlp", fake.url, "--interval", "1s", targets=[start_server()]).start()

    def have_all_come():
        return refused and set(refused) <= {each["span_id"] for each in samples_with_ids(fake)}

    wait_until(have_all_come, "the halves")


def test_parca_is_sent_no_ids(make_agent):
    status, message = make_agent("--parca-ids", "span").refusal()
    assert (status, "a series of each id" in message) == (2, True)


def test_a_flood_of_ids_keeps_its_time_and_can_be_queried(make_agent, start_server, tmp_path):
    server = start_server("flood")
    agent = make_agent("-F", "1999", "--interval", "500ms", targets=[server])
    server.send_signal(signal.SIGSTOP)
    agent.start()
    before, stolen_before = cpu_seconds(server.pid), stolen_seconds()
    server.send_signal(signal.SIGCONT)
    burn(server.pid, 1.5)
    agent.pause_workload(server)
    used, stolen = cpu_seconds(server.pid) - before, stolen_seconds() - stolen_before

    def query(*flags):
        output = tmp_path / "query.pb.gz"
        result = run(WICK, "query", "--data-dir", agent.data_dir, *flags, "-o", output)
        assert result.returncode == 0, result.stderr
        return Profile.read(output)

    wait_until(lambda: sum(w.stacks.total() for w in agent.kept()) == agent.logged_samples(), "all")
    everything = query()
    everything.suppressed = agent.metric("wick_suppressed_ticks_total") / 1999
    everything.stolen = stolen
    everything.expect_seconds(used, rel=0.1)
    check_no_foreign_ids(everything)
    traces = sorted({sample.labels.get("trace_id", "") for sample in everything})
    assert len(traces) > 1000
    selector = f'trace_id="{traces[500]}"'
    expected = everything.where(trace_id=traces[500]).total
    assert query("--match", selector).total == expected
    status, folded = agent.get(f"/api/profile?format=folded&value=samples&match={quote(selector)}")
    assert (status, sum(int(line.split()[-1]) for line in folded.splitlines())) == (200, expected)
    rest = quote('span_id=""')
    status, folded = agent.get(f"/api/profile?format=folded&before-rest=1&after-match={rest}")
    assert (status, "between_requests" in folded) == (200, True)
