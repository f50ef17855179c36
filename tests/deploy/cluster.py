"""A Kubernetes cluster. Only its node is in the guest: the rest runs here, unemulated."""

import contextlib
import hashlib
import io
import json
import re
import secrets
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debian import output_of
from harness import wait_until
from machine import API_ADDRESS, GUEST_ADDRESS, POD_NETWORK
from machines import HOST
from qemu import Guest

PROGRAMS = (
    *("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    *("kubelet", "kubectl", "helm"),
)
NODE = "node-1"
CONTROLLERS = "daemonset,deployment,replicaset,serviceaccount,root-ca-cert-publisher"
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "makeIPTablesUtilChains": False,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "enableServer": False,
}
IPAM = {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]}
NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": IPAM}]}


def write_image(path: Path, name: str, root: Path, settings: dict[str, Any]) -> None:
    """An archive as `docker save` writes it, with `root` as its one layer."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as files:
        files.add(root, ".")
    layers = {
        "type": "layers",
        "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"],
    }
    config = {"architecture": HOST.debian, "os": "linux", "config": settings, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer.getvalue(),
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as archive:
        for member, data in members.items():
            entry = tarfile.TarInfo(member)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


class Cluster:
    def __init__(self, folder: Path, guest: Guest, cleanup: contextlib.ExitStack) -> None:
        self.folder, self.guest, self._cleanup = folder, guest, cleanup
        self.kubeconfig = guest.exchange / "kubeconfig"

    def _start(self, program: str, *flags: str) -> None:
        with (self.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen([program, *flags], cwd=self.folder, stdout=log, stderr=log)
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

    def start_control_plane(self) -> None:
        token = secrets.token_hex()
        (self.folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
        output_of("openssl", "genrsa", "-out", self.folder / "accounts.key", "2048")
        server = {"server": f"https://{API_ADDRESS}", "insecure-skip-tls-verify": True}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        self._start("etcd")
        self._start(
            *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=."),
            *(f"--bind-address={API_ADDRESS}", f"--advertise-address={API_ADDRESS}"),
            *("--secure-port=443", f"--service-cluster-ip-range={API_ADDRESS[:-1]}0/24"),
            *("--token-auth-file=tokens", "--authorization-mode=RBAC"),
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
        )
        wait_until(lambda: self.kubectl("get", "--raw=/readyz", check=False), "the API", 300)
        common = (f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false")
        self._start("kube-scheduler", *common)
        self._start(
            *("kube-controller-manager", *common, "--root-ca-file=apiserver.crt"),
            f"--controllers={CONTROLLERS},nodelifecycle",
            "--node-monitor-grace-period=10m",
        )

    def start_node(self) -> None:
        """Imports every *.image of the guest's exchange folder."""
        exchange = self.guest.exchange
        (exchange / "containerd.toml").write_text(CONTAINERD)
        (exchange / "kubelet.json").write_text(json.dumps(KUBELET))
        (exchange / "pods.conflist").write_text(json.dumps(NETWORK))
        shutil.copy(str(shutil.which("kubelet")), exchange)
        self.guest.run(
            f"""
            cd /exchange
            cp containerd.toml /etc/containerd/config.toml
            install -D pods.conflist /etc/cni/net.d/pods.conflist
            cp kubelet /usr/local/bin
            systemctl restart containerd
            # Emulated, the kubelet would leave the pods little time.
            systemctl set-property --runtime system.slice CPUWeight=20
            systemd-run --unit kubelet kubelet --config /exchange/kubelet.json \\
                --kubeconfig /exchange/kubeconfig --hostname-override {NODE} --node-ip {GUEST_ADDRESS}
            for image in *.image; do ctr --timeout 10m -n k8s.io images import "$image"; done
            """,
            timeout=900,
        )

    def kubectl(self, *words: str, text: str = "", check: bool = True) -> str:
        command = ["kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}"]
        done = subprocess.run([*command, *words], input=text, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return "" if done.returncode else done.stdout

    def helm(self, *words: str | Path) -> str:
        return output_of("helm", f"--kubeconfig={self.kubeconfig}", *words)

    def pods(self, namespace: str) -> Any:
        return json.loads(self.kubectl("get", "pods", "-n", namespace, "-o", "json"))["items"]

    def describe(self) -> str:
        logs = "tail -n 40 /var/log/pods/*/*/*.log; journalctl -u kubelet -n 20 -o cat"
        events = self.kubectl("get", "events,pods,nodes", "-A", check=False)
        return re.sub(" +", " ", events) + self.guest.run(logs, check=False).stdout


@contextlib.contextmanager
def running_cluster(folder: Path, guest: Guest) -> Iterator[Cluster]:
    with contextlib.ExitStack() as cleanup:
        cluster = Cluster(folder, guest, cleanup)
        cluster.start_control_plane()
        cluster.start_node()
        yield cluster
