"""What Helm and Compose make of the files, with no cluster and no Docker engine."""

import json
import subprocess

import pytest
import yaml

from checks import require
from debian import SetupError, output_of
from harness import WICK
from images import CHECKOUT

CHART = CHECKOUT / "deploy/helm/wick"


@pytest.fixture
def render(tmp_path):
    require("helm")

    def render(*flags, **values):
        (tmp_path / "values.json").write_text(json.dumps(values))
        text = output_of("helm", "template", "fleet", CHART, "-f", tmp_path / "values.json", *flags)
        return {item["kind"]: item for item in yaml.safe_load_all(text) if item}

    return render


def pod_of(objects):
    return objects["DaemonSet"]["spec"]["template"]


def test_the_plain_manifests_are_the_charts():
    require("helm")
    output_of("helm", "lint", "--strict", CHART)
    rendered = list(yaml.safe_load_all(output_of(CHECKOUT / "deploy/kubernetes/render")))
    kept = list(yaml.safe_load_all((CHECKOUT / "deploy/kubernetes/wick.yaml").read_text()))
    assert sorted(kept, key=str) == sorted(rendered, key=str), "run `make manifests`"


def test_each_backend_gets_its_flags_and_its_secret(render):
    secret = {"name": "keys", "password": "pw", "ca": "ca.crt"}
    backends = {
        "pyroscope": {"url": "https://a", "user": 1234567, "secret": secret},
        "otlp": {"url": "http://b", "protocol": "grpc"},
    }
    pod = pod_of(render(backends=backends))["spec"]
    (container,) = pod["containers"]
    assert {
        arg for arg in container["args"] if arg.startswith(("--pyro", "--otlp", "--parca"))
    } == {
        "--pyroscope=https://a",
        "--pyroscope-user=1234567",
        "--pyroscope-password-file=/run/wick/pyroscope/pw",
        "--pyroscope-ca-file=/run/wick/pyroscope/ca.crt",
        "--otlp=http://b",
        "--otlp-protocol=grpc",
    }
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    assert mounted["/run/wick/pyroscope"]["secret"]["secretName"] == "keys"


def test_wick_reads_the_config_and_a_change_restarts_the_pods(render, tmp_path):
    rules = [{"source_labels": ["namespace"], "regex": "kube-.*", "action": "drop"}]
    objects = render(relabelConfigs=rules, config={"frequency": 49, "spool_size": 100_000_000})
    config = tmp_path / "wick.yaml"
    config.write_text(objects["ConfigMap"]["data"]["wick.yaml"])
    assert rules in yaml.safe_load(config.read_text()).values()
    subprocess.run([WICK, "check", "--config", config], check=True)
    assert pod_of(objects)["metadata"] != pod_of(render())["metadata"]


def test_values_replace_the_defaults(render):
    values = {
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "dataVolume": {"hostPath": {"path": "/var/lib/wick"}},
        "resources": {"limits": {"memory": "2Gi"}},
        "serviceAccount": {"create": False, "name": "ours"},
        "rbac": {"create": False},
    }
    objects = render(**values)
    pod = pod_of(objects)["spec"]
    assert set(objects) == {"ConfigMap", "DaemonSet"}
    assert (pod["tolerations"], pod["serviceAccountName"]) == (values["tolerations"], "ours")
    assert {"name": "data", **values["dataVolume"]} in pod["volumes"]
    assert pod["containers"][0]["resources"]["limits"] == {"memory": "2Gi"}


def test_the_pod_monitor_finds_the_pods_and_their_port(render):
    objects = render(podMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor, pod = objects["PodMonitor"], pod_of(objects)
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]


def test_older_clusters_get_apparmors_annotation(render):
    pod = pod_of(render("--kube-version=1.29.3-eks-1"))
    assert "unconfined" in pod["metadata"]["annotations"].values()
    assert "appArmorProfile" not in pod["spec"]["containers"][0]["securityContext"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"backend": {}}, "backend"),
        ({"backends": {"pyroscop": {"url": "http://a"}}}, "pyroscop"),
        ({"backends": {"parca": {"url": "http://a", "token": "secret"}}}, "token"),
        ({"backends": {"parca": {"tenant": "a"}}}, "set backends.parca.url"),
    ],
)
def test_mistaken_values_are_refused(render, values, message):
    with pytest.raises(SetupError, match=f"(?s)Error: .*{message}"):
        render(**values)


def test_compose_accepts_its_file():
    require("docker-compose")
    compose = CHECKOUT / "deploy/container/compose.yaml"
    services = yaml.safe_load(output_of("docker-compose", "-f", compose, "config"))["services"]
    build = services["wick"]["build"]
    assert build["context"] == str(CHECKOUT)
    assert (CHECKOUT / build["dockerfile"]).exists()
