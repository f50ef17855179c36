"""The chart's DaemonSet under a real kubelet and containerd."""

import json
import re
import shutil

import pytest

from checks import assert_unprivileged, eventually, require, whole_profile
from cluster import NODE, PROGRAMS, running_cluster, write_image
from debian import output_of
from harness import WICK
from images import CHECKOUT, busybox
from machines import HOST

CHART = CHECKOUT / "deploy/helm/wick"
TOKEN = "from-a-secret"
LABELS = {"app": "checkout", "team": "payments"}
WORKER = {
    "name": "worker",
    "image": "localhost/billing:2.4",
    "resources": {"requests": {"cpu": "50m"}, "limits": {"cpu": "250m"}},
}
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "checkout", "namespace": "shop"},
    "spec": {
        "selector": {"matchLabels": LABELS},
        "template": {
            "metadata": {"labels": LABELS},
            "spec": {"containers": [WORKER], "securityContext": {"runAsUser": 1234}},
        },
    },
}


def write_images(folder, exchange, billing):
    """wick's has the files and the entry point that the Dockerfile gives it."""
    output_of(CHECKOUT / "deploy/container/make-root", WICK, folder / "wick")
    dockerfile = (CHECKOUT / "deploy/container/Dockerfile").read_text()
    entry = json.loads(re.search(r"^ENTRYPOINT (.*)", dockerfile, re.M)[1])
    name = f"localhost/wick:{output_of(WICK, '--version').split()[1]}"
    write_image(exchange / "wick.image", name, folder / "wick", {"Entrypoint": entry})
    for name, program, command in (
        ("pause:1", busybox(HOST), ["/busybox", "sleep", "1000000"]),
        ("billing:2.4", billing, ["/worker", "1e6"]),
    ):
        root = folder / program.name
        root.mkdir()
        shutil.copy(program, root)
        write_image(exchange / f"{root.name}.image", f"localhost/{name}", root, {"Cmd": command})


@pytest.fixture(scope="module")
def programs():
    require(*PROGRAMS)


@pytest.fixture(scope="module")
def cluster(programs, request, tmp_path_factory, billing):
    guest, pyroscope = map(request.getfixturevalue, ("guest", "pyroscope"))
    folder = tmp_path_factory.mktemp("cluster")
    write_images(folder, guest.exchange, billing)
    secret = {"name": "backend", "token": "bearer"}
    values = {
        "backends": {"pyroscope": {"url": pyroscope.url, "tenant": 12345678, "secret": secret}},
        "labels": {"cluster": "test"},
        # Emulated, the agent needs many times its usual share.
        "resources": {"requests": {"cpu": "700m"}},
        "relabelConfigs": [
            {"source_labels": ["__meta_kubernetes_pod_label_team"], "target_label": "team"}
        ],
    }
    (folder / "values.json").write_text(json.dumps(values))
    with running_cluster(folder, guest) as cluster:
        for namespace in ("shop", "profiling"):
            cluster.kubectl("create", "namespace", namespace)
        literal = f"--from-literal=bearer={TOKEN}"
        cluster.kubectl("-n", "profiling", "create", "secret", "generic", "backend", literal)
        cluster.helm("install", "wick", CHART, "-n", "profiling", "-f", folder / "values.json")
        cluster.kubectl("apply", "-f", "-", text=json.dumps(DEPLOYMENT))
        yield cluster


@pytest.fixture(autouse=True)
def describe(cluster):
    yield
    print(cluster.describe())


def test_another_pods_stacks_arrive_with_its_labels(cluster, pyroscope):
    profile = whole_profile(pyroscope, "billing_work", team="payments")
    (pod,) = cluster.pods("shop")
    assert profile.labels == {
        "namespace": "shop",
        "pod": pod["metadata"]["name"],
        "container": "worker",
        "workload": "checkout",
        "workload_kind": "Deployment",
        "service_name": "checkout",
        "image": "localhost/billing",
        "image_tag": "2.4",
        "node": NODE,
        "cluster": "test",
        "team": "payments",
    }
    headers = pyroscope.requests[-1].headers
    assert (headers["authorization"], headers["x-scope-orgid"]) == (f"Bearer {TOKEN}", "12345678")


def test_the_nodes_own_services_are_named_too(guest, pyroscope, billing):
    shutil.copy(billing, guest.exchange)
    guest.run("""
        install /exchange/worker /usr/local/bin
        systemd-run --unit ledger -p User=nobody -p CPUQuota=25% worker 1e6
    """)
    whole_profile(pyroscope, "billing_work", unit="ledger.service", service_name="ledger")
    guest.run("systemctl stop ledger")


def test_the_pod_becomes_ready_and_is_not_root(cluster, guest):
    def ready():
        statuses = cluster.pods("profiling")[0]["status"].get("containerStatuses", [])
        return [status for status in statuses if status["ready"]]

    assert eventually(ready, "the probes")[0]["restartCount"] == 0
    assert_unprivileged(guest)
    log = guest.run("cat /var/log/pods/*/wick/*.log").stdout
    assert not re.search("CAP_|cannot write|cannot use|seccomp", log)


def test_its_account_may_only_list_and_watch_pods(cluster):
    def rules(account):
        listed = cluster.kubectl("auth", "can-i", "--list", f"--as=system:serviceaccount:{account}")
        return {" ".join(line.split()) for line in listed.splitlines()}

    assert rules("profiling:wick") - rules("shop:default") == {"pods [] [] [list watch]"}


def test_the_api_server_accepts_the_plain_manifests(cluster):
    cluster.kubectl("create", "namespace", "wick")
    manifests = str(CHECKOUT / "deploy/kubernetes/wick.yaml")
    assert "daemonset.apps/wick" in cluster.kubectl("apply", "--dry-run=server", "-f", manifests)
