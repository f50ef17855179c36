"""wick, and the stand-in that the ordinary tests use, against a real API server."""

import contextlib
import json
import re

from containers import labels_under
from harness import wait_until
from kubernetes_api import FakeApi
from pods import NODE, Node, labels_of, new_pod

from .control_plane import open_url

PODS = "/api/v1/pods?fieldSelector=spec.nodeName%3D{}&resourceVersion={}"
WATCH = PODS + "&watch=true&allowWatchBookmarks=true&timeoutSeconds=300"


def test_wick_follows_pods_through_refusal_rotation_and_a_restart(
    cluster, spawn, start_record, worker, tmp_path
):
    cluster.add_account("wick")
    token_file = tmp_path / "token"
    token_file.write_text(first_token := cluster.new_token("wick"))
    listed = cluster.add(new_pod("till"))
    cluster.add(new_pod("elsewhere", node="node-2"))
    access = {
        "url": cluster.url,
        "token-file": token_file,
        "ca-file": cluster.ca_file,
        "node": NODE,
    }
    flags = [f"--kubernetes-{key}={value}" for key, value in access.items()]

    with contextlib.ExitStack() as stack:
        node = Node(spawn, stack)
        recording = start_record(
            *flags, "--host-root", tmp_path, "--log-level", "debug", "--pid", node.shell.pid
        )

        def wait_for_log(pattern):
            wait_until(lambda: re.search(pattern, recording.log.read_text(), re.S), pattern, 120)

        wait_for_log("status 403")
        cluster.allow_watching("wick")
        wait_for_log("listed 1 pods.*answers again")
        watched = cluster.add(new_pod("stock"))
        cluster.delete(listed)
        node.run(listed, worker("first"))
        node.run(watched, worker("second"))

        # A new account of the same name voids the old one's tokens.
        cluster.call("DELETE", "/api/v1/namespaces/default/serviceaccounts/wick")
        cluster.add_account("wick")
        cluster.kill()
        cluster.start()
        wait_for_log("status 401")
        missed = cluster.add(new_pod("search"))
        token_file.write_text(second_token := cluster.new_token("wick"))
        wait_for_log("must be listed again.*listed 2 pods")
        node.run(missed, worker("third"))
        profile = recording.stop()

    for function, name in (("first", "till"), ("second", "stock"), ("third", "search")):
        assert labels_under(profile, f"{function}_work") == labels_of(name)
    assert first_token not in profile.log and second_token not in profile.log
    requests = cluster.requests_of("wick")
    assert {request["verb"] for request in requests} == {"list", "watch"}
    assert all(f"spec.nodeName%3D{NODE}&" in request["requestURI"] for request in requests)


def has_shape_of(real, fake):
    """Whether all that the stand-in says is there in the real answer too, with the same types."""
    if isinstance(fake, dict):
        return all(
            key in real and has_shape_of(real[key], value)
            for key, value in fake.items()
            if value != {}
        )
    if isinstance(fake, list):
        return len(real) == len(fake) and all(map(has_shape_of, real, fake))
    return type(real) is type(fake)


def answers(server, age):
    """One of each kind. `age` makes the server forget the versions so far."""
    node = "node-3"

    def first_line(path, token=None):
        with open_url(server, token or server.token, path) as answer:
            return answer.status, json.loads(answer.readline())

    pod = server.add(new_pod("compared", node=node))
    found = {"refused": first_line(PODS.format(node, 0), "wrong")}
    version = pod["metadata"]["resourceVersion"]
    wait_until(
        lambda: (
            int(first_line(PODS.format(node, 0))[1]["metadata"]["resourceVersion"]) >= int(version)
        ),
        "the cache",
    )
    found["list"] = first_line(PODS.format(node, 0))
    version = found["list"][1]["metadata"]["resourceVersion"]
    # Within a minute, a change on one node gives the watches of the others a bookmark.
    with open_url(server, server.token, WATCH.format("node-4", version)) as elsewhere:
        server.delete(pod)
        if isinstance(server, FakeApi):
            server.bookmark()
        found["BOOKMARK"] = elsewhere.status, json.loads(elsewhere.readline())
    with open_url(server, server.token, WATCH.format(node, version)) as watch:
        for kind in ("MODIFIED", "DELETED"):
            found[kind] = watch.status, json.loads(watch.readline())
    age()
    found["ERROR"] = first_line(WATCH.format(node, version))
    return found


def test_the_stand_in_answers_like_the_real_server(cluster, tmp_path):
    real = answers(cluster, lambda: (cluster.kill(), cluster.start()))
    with FakeApi(tmp_path) as api:
        fake = answers(api, lambda: setattr(api, "oldest", api.version))
    for kind, (status, body) in fake.items():
        real_status, real_body = real[kind]
        assert status == real_status, kind
        assert has_shape_of(real_body, body), (kind, real_body, body)
        assert body.get("type") == real_body.get("type") == (kind if kind.isupper() else None)
    assert real["ERROR"][1]["object"]["code"] == fake["ERROR"][1]["object"]["code"]
