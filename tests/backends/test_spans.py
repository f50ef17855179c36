"""A span's profile, read back from a real Pyroscope by its id."""

import subprocess
import time
from collections import Counter

import pytest

from harness import WICK, WORKLOADS, burn, run, wait_until
from pprof import Profile

from .test_real_servers import PYROSCOPE_CPU, pyroscope  # noqa: F401

QUERIER = "/querier.v1.QuerierService"


@pytest.mark.parametrize("flags", [["--pyroscope"], ["--otlp-ids", "span", "--otlp"]], ids=str)
def test_a_span_is_read_back(pyroscope, make_agent, build, spawn, tmp_path, flags):  # noqa: F811
    program = build("requests/server.c", WORKLOADS / "requests/variable.c", "-rdynamic")
    server = spawn(program, 1000, stdout=subprocess.DEVNULL)
    case = f"spans{flags[-1]}"
    own = ["--history", "--interval", "1s", "-F", "999", "--label", f"case={case}"]
    agent = make_agent(*flags, pyroscope.url, *own, targets=[server]).start()
    burn(server.pid, 2)
    agent.stop()
    run(WICK, "query", "--data-dir", agent.data_dir, "-o", tmp_path / "kept.pb.gz")
    kept = Profile.read(tmp_path / "kept.pb.gz")
    spans = Counter()
    for sample in kept.where(lambda sample: "span_id" in sample.labels):
        spans[sample.labels["span_id"]] += sample.values["cpu"]
    assert len(spans) > 100

    now = time.time_ns() // 10**6
    times = {"start": now - 600_000, "end": now + 1000}
    selector = f'{{service_name="checkout",case="{case}"}}'
    query = {"profileTypeID": PYROSCOPE_CPU, "labelSelector": selector, **times}

    def flame_graph_of(span):
        question = query | {"spanSelector": [span]}
        return pyroscope.ask(f"{QUERIER}/SelectMergeSpanProfile", question)["flamegraph"]

    wait_until(lambda: flame_graph_of(max(spans)).get("total"), "the last window")
    for span, nanoseconds in spans.most_common()[:: len(spans) // 20]:
        graph = flame_graph_of(span)
        assert int(graph["total"]) == nanoseconds
        assert set(graph["names"]) - {"total"} == {
            frame.name for sample in kept.where(span_id=span) for frame in sample.frames
        }
    series = pyroscope.ask(f"{QUERIER}/Series", {"matchers": [selector], **times})
    assert len(series["labelsSet"]) == 1
