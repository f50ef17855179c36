"""A real etcd and kube-apiserver on the loopback of this network namespace."""

import json
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request

from delivery.tls import Authority
from harness import run, wait_until

ETCD = "http://127.0.0.1:2379"
CORE = "/api/v1/namespaces/default"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts:default"]}],
}


def open_url(server, token, path, method="GET", body=None):
    """The answer, whatever its status."""
    kind = "merge-patch+json" if method == "PATCH" else "json"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": f"application/{kind}"}
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(server.url + path, data, headers, method=method)
    trust = ssl.create_default_context(cafile=server.ca_file)
    try:
        return urllib.request.urlopen(request, timeout=120, context=trust)
    except urllib.error.HTTPError as refusal:
        return refusal


class ControlPlane:
    url = "https://127.0.0.1:6443"

    def __init__(self, folder):
        self.folder, self.token = folder, secrets.token_hex(16)
        self.authority = Authority(folder)
        self.ca_file = self.authority.ca_cert
        assert run("openssl", "genrsa", "-out", folder / "accounts.key").returncode == 0
        (folder / "users.csv").write_text(f"{self.token},admin,1,system:masters\n")
        (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self.etcd = self.launch(
            "etcd",
            {
                "listen-client-urls": ETCD,
                "advertise-client-urls": ETCD,
                "listen-peer-urls": "http://127.0.0.1:2380",
            },
        )
        self.start()
        self.add_account("default")

    def launch(self, program, flags):
        with (self.folder / f"{program}.log").open("a") as log:
            words = [f"--{name}={value}" for name, value in flags.items()]
            return subprocess.Popen([program, *words], cwd=self.folder, stdout=log, stderr=log)

    def start(self):
        flags = {
            "etcd-servers": ETCD,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/24",
            "tls-cert-file": self.authority.server_cert,
            "tls-private-key-file": self.authority.server_key,
            "service-account-key-file": "accounts.key",
            "service-account-signing-key-file": "accounts.key",
            "service-account-issuer": "https://localhost",
            "token-auth-file": "users.csv",
            "authorization-mode": "RBAC",
            "audit-policy-file": "audit.json",
            "audit-log-path": "audit.log",
        }
        self.server = self.launch("kube-apiserver", flags)
        wait_until(self.is_ready, "the API server", timeout=180)

    def is_ready(self):
        assert self.server.poll() is None, (self.folder / "kube-apiserver.log").read_text()
        try:
            return all(open_url(self, self.token, path).status == 200 for path in ("/readyz", CORE))
        except OSError:
            return False

    def kill(self):
        self.server.kill()
        self.server.wait()

    def close(self):
        self.kill()
        self.etcd.kill()
        self.etcd.wait()

    def call(self, method, path, body=None):
        with open_url(self, self.token, path, method, body) as answer:
            assert answer.status < 300, answer.read()
            return json.load(answer)

    def add_account(self, name):
        self.call("POST", f"{CORE}/serviceaccounts", {"metadata": {"name": name}})

    def new_token(self, account):
        answer = self.call("POST", f"{CORE}/serviceaccounts/{account}/token", {"spec": {}})
        return answer["status"]["token"]

    def allow_watching(self, account):
        named = {"metadata": {"name": account}}
        rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}
        self.call("POST", f"{RBAC}/clusterroles", {**named, "rules": [rule]})
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": account}
        subject = {"kind": "ServiceAccount", "namespace": "default", "name": account}
        self.call(
            "POST", f"{RBAC}/clusterrolebindings", {**named, "roleRef": role, "subjects": [subject]}
        )

    def add(self, pod):
        path = f"{CORE}/pods/{self.call('POST', f'{CORE}/pods', pod)['metadata']['name']}"
        return self.call("PATCH", f"{path}/status", {"status": pod["status"]})

    def delete(self, pod):
        self.call("DELETE", f"{CORE}/pods/{pod['metadata']['name']}?gracePeriodSeconds=0")

    def requests_of(self, account):
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return [
            event
            for event in events
            if event["stage"] == "RequestReceived"
            and event["user"]["username"].endswith(f":{account}")
        ]
