"""The watch of a node's pods, against a strict stand-in for the API server."""

import contextlib
import itertools
import os
import re
import signal
import subprocess

import pytest

from containers import labels_under
from delivery.tls import Authority
from harness import WICK, wait_until
from kubernetes_api import FakeApi
from pods import NODE, Node, labels_of, new_pod


@pytest.fixture
def api(tmp_path):
    with FakeApi(tmp_path) as server:
        yield server


@pytest.fixture
def node(spawn):
    with contextlib.ExitStack() as stack:
        yield Node(spawn, stack)


@pytest.fixture
def follow(api, node, start_record, tmp_path):
    """Records the node. Its runtime has no files, so that every label comes from the API."""

    def start(*flags, name=NODE):
        access = {
            "url": api.url,
            "token-file": api.token_file,
            "ca-file": api.ca_file,
            "node": name,
        }
        words = [f"--kubernetes-{key}={value}" for key, value in access.items()]
        words += ["--host-root", tmp_path, "--log-level", "debug", "--pid", node.shell.pid]
        return start_record(*words, *flags)

    return start


def summary(requests):
    return [(request.verb, request.status) for request in requests]


def test_pods_are_labelled_whether_old_new_or_deleted(api, node, follow, worker):
    old = api.add(new_pod("till"))
    api.add(new_pod("elsewhere", node="node-2"))
    recording = follow()
    api.wait_for(2)
    new = api.add(new_pod("stock"))
    api.delete(old)
    api.bookmark()
    node.run(old, worker("first"))
    node.run(new, worker("second"))
    profile = recording.stop()

    assert labels_under(profile, "first_work") == labels_of("till")
    assert labels_under(profile, "second_work") == labels_of("stock")
    assert summary(api.requests) == [("list", 200), ("watch", 200)]
    assert {request.node for request in api.requests} == {NODE}


def test_a_silent_watch_resumes_from_its_bookmark_with_the_new_token(api, follow):
    api.add(new_pod("till"))
    follow("--kubernetes-timeout", "1s")
    api.wait_for(2)
    api.rotate_token("second-secret")
    api.bookmark()
    api.wait_for_newest_watch()
    assert summary(api.requests).count(("list", 200)) == 1


@pytest.mark.parametrize("told_by", ["event", "status"])
def test_what_was_missed_is_listed_again(api, node, follow, worker, told_by):
    recording = follow()
    api.wait_for(2)
    with api.changed:
        api.end_watches()
        missed = api.add(new_pod("till"))
        api.oldest = api.version
        api.status = 410 if told_by == "status" else 200
    api.wait_for(3)
    api.status = 200
    api.wait_for_newest_watch()
    assert [request.verb for request in api.requests[2:4]] == ["watch", "list"]
    node.run(missed, worker("first"))
    assert labels_under(recording.stop(), "first_work") == labels_of("till")


def test_an_outage_costs_no_samples_and_agents_back_off_apart(api, node, follow, worker):
    known = api.add(new_pod("till"))
    names = [NODE, "node-2", "node-3"]
    recordings = [follow(name=name) for name in names]
    api.wait_for(2 * len(names))
    api.status = 503
    api.end_watches()
    unknown = api.add(new_pod("stock"))
    for number in range(300):
        api.delete(api.add(new_pod(f"churn-{number}", node=names[number % len(names)])))
    node.run(known, worker("first"))
    node.run(unknown, worker("second"))

    def tries(name):
        return [request for request in api.requests if request.node == name][2:]

    wait_until(lambda: all(len(tries(name)) >= 3 for name in names), "three tries of each agent")
    profile = recordings[0].stop()
    pauses = [[b.time - a.time for a, b in itertools.pairwise(tries(name))] for name in names]
    assert all(first >= 0.5 and second >= 1 for first, second, *_ in pauses), pauses
    assert any(max(each) - min(each) > 0.03 for each in zip(*pauses)), pauses
    assert {request.verb for name in names for request in tries(name)} == {"watch"}
    assert labels_under(profile, "first_work") == labels_of("till")
    assert labels_under(profile, "second_work") == {"service_name": "second"}
    assert profile.log.count("warning: cannot watch pods") == 1


def test_an_opt_out_holds_even_when_it_comes_late(api, node, follow, worker):
    recording = follow("--pods", "opt-out")
    api.wait_for(2)
    shy, willing = new_pod("till", annotations={"wick/profile": "false"}), new_pod("stock")
    node.run(shy, worker("first"))
    api.add(shy)
    api.add(willing)
    node.run(willing, worker("second"))
    profile = recording.stop()
    assert labels_under(profile, "second_work") == labels_of("stock")
    # As whole words: the kernel has functions such as _find_first_bit.
    assert not [text for text in profile.strings if re.search(r"\b(first(_work)?|till)\b", text)]


def test_with_opt_in_only_annotated_pods_are_profiled(api, node, follow, worker):
    willing = api.add(new_pod("stock", annotations={"wick/profile": "true"}))
    silent = api.add(new_pod("till"))
    recording = follow("--pods", "opt-in")
    api.wait_for(2)
    node.run(silent, worker("first"))
    node.run(willing, worker("second"))
    profile = recording.stop()
    assert labels_under(profile, "second_work") == labels_of("stock")
    assert {sample.labels["service_name"] for sample in profile} == {
        labels_of("stock")["service_name"]
    }


@pytest.mark.parametrize(
    ("status", "header", "remedy", "pause"),
    [
        (401, None, "--kubernetes-token-file", 0.25),
        (403, None, "list and watch pods", 0.25),
        (307, ("Location", "/elsewhere"), "redirects are not followed", 0.25),
        (429, ("Retry-After", "1"), "busy", 1.25),
    ],
)
def test_a_refusal_is_explained_without_the_token(api, follow, status, header, remedy, pause):
    api.status, api.failure_headers = status, [header] if header else []
    recording = follow()
    first, second = api.wait_for(2)
    assert second.time - first.time >= pause
    log = recording.log.read_text()
    assert f"status {status}" in log and remedy in log
    assert api.token not in log


def test_a_server_that_is_not_trusted_gets_no_request(api, follow, tmp_path):
    (tmp_path / "other").mkdir()
    api.ca_file = Authority(tmp_path / "other").ca_cert
    recording = follow()
    wait_until(lambda: "check --kubernetes-ca-file" in recording.log.read_text(), "a warning")
    assert not api.requests


def test_in_a_pod_only_the_agent_finds_the_api_unasked(api, node, spawn, record, worker, tmp_path):
    account = "/var/run/secrets/kubernetes.io/serviceaccount"
    mount = (
        f"mount -t tmpfs none /var/run/ && mkdir -p {account} && mount --bind {tmp_path} {account}"
    )
    in_pod = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh"]
    variables = {"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": str(api.server_port)}
    environment = os.environ | {f"KUBERNETES_{key}": value for key, value in variables.items()}
    environment |= {"NODE_NAME": "node-7", "https_proxy": api.url}

    def agent(*flags):
        words = ["--pid", node.shell.pid, "--data-dir", tmp_path / "data", "--listen", "off"]
        process = spawn(
            *in_pod, WICK, "agent", *words, *flags, env=environment, stderr=subprocess.PIPE
        )
        start = list(itertools.takewhile(lambda line: "sampling at" not in line, process.stderr))
        return process, "".join(start)

    profile = record("--", worker("busy"), 0.1, prefix=in_pod, env=environment)
    assert "watching the pods" not in profile.log
    process, log = agent("--kubernetes", "off")
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 0 and "watching the pods" not in log
    assert not api.requests

    agent()
    assert [(r.node, r.status) for r in api.wait_for(2)] == [("node-7", 200)] * 2


def test_an_opt_out_that_cannot_be_seen_is_warned_of(record, worker):
    assert "--kubernetes-url" in record("--pods", "opt-out", "--", worker("first"), 0.1).log
