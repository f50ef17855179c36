"""A Kubernetes API server that serves one node's pods at a time, and objects to anything else.

tests/cluster compares its answers with those of a real one.
"""

import contextlib
import copy
import json
import ssl
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from delivery.tls import Authority
from harness import wait_until

LIST_KEYS = {"fieldSelector", "resourceVersion"}
WATCH_KEYS = LIST_KEYS | {"watch", "allowWatchBookmarks", "timeoutSeconds"}
REASONS = {401: "Unauthorized", 403: "Forbidden", 410: "Expired", 429: "TooManyRequests"}


def failure(code, message):
    status = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return {**status, "message": message, "reason": REASONS.get(code, ""), "code": code}


@dataclass
class Request:
    time: float
    verb: str
    node: str
    version: int
    status: int = 200


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def begin(self, status, headers=()):
        self.send_response(status)
        for header in (
            ("Content-Type", "application/json"),
            ("Transfer-Encoding", "chunked"),
            *headers,
        ):
            self.send_header(*header)
        self.end_headers()

    def send(self, value):
        """In two chunks, as the bounds of chunks mean nothing."""
        data = json.dumps(value).encode() + b"\n"
        for part in (data[: len(data) // 2], data[len(data) // 2 :]):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))

    def read_request(self):
        url = urlsplit(self.path)
        pairs = parse_qsl(url.query, keep_blank_values=True)
        query, verb = dict(pairs), "watch" if ("watch", "true") in pairs else "list"
        assert url.path == "/api/v1/pods"
        assert sorted(key for key, _ in pairs) == sorted(
            WATCH_KEYS if verb == "watch" else LIST_KEYS
        )
        field, node = query["fieldSelector"].split("=")
        assert field == "spec.nodeName" and node
        version = int(query["resourceVersion"])
        if verb == "watch":
            assert version in self.server.versions_told
            assert query["allowWatchBookmarks"] == "true" and int(query["timeoutSeconds"]) >= 300
        else:
            assert version == 0, "only version 0 spares etcd"
        return Request(time.monotonic(), verb, node, version)

    def do_GET(self):
        api = self.server
        try:
            request = self.read_request()
        except (AssertionError, ValueError):
            api.objections.append(self.path)
            raise
        credentials = self.headers["Authorization"]
        with api.changed:
            request.status = api.status if credentials == f"Bearer {api.token}" else 401
            api.requests.append(request)
            era = api.era
        if request.status != 200:
            self.begin(request.status, api.failure_headers)
            self.send(failure(request.status, f"no luck with {credentials}"))
        elif request.verb == "list":
            self.list(request)
        else:
            self.watch(request, era)
        self.wfile.write(b"0\r\n\r\n")

    def list(self, request):
        api = self.server
        with api.changed:
            items = [pod for pod in api.pods.values() if pod["spec"]["nodeName"] == request.node]
            metadata = {"resourceVersion": str(api.version)}
            api.versions_told.add(api.version)
        self.begin(200)
        self.send({"kind": "PodList", "apiVersion": "v1", "metadata": metadata, "items": items})

    def watch(self, request, era):
        api, seen = self.server, request.version
        self.begin(200)
        if seen < api.oldest:
            message = f"too old resource version: {seen} ({api.oldest})"
            self.send({"type": "ERROR", "object": failure(410, message)})
            return
        with api.changed:
            while api.era == era:
                for version, node, event in api.events:
                    if version > seen and node in (request.node, None):
                        api.versions_told.add(seen := version)
                        self.send(event)
                api.changed.wait()


class FakeApi(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        authority = Authority(folder)
        self.ca_file = authority.ca_cert.rename(folder / "ca.crt")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(authority.server_cert, authority.server_key)
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.token_file = folder / "token"
        self.rotate_token("first-secret")
        self.status, self.failure_headers = 200, []
        self.pods, self.events, self.requests, self.objections = {}, [], [], []
        self.version, self.oldest, self.era, self.versions_told = 100, 0, 0, set()
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.end_watches()
        self.shutdown()
        self.server_close()
        assert not self.objections

    def rotate_token(self, token):
        self.token = token
        self.token_file.with_suffix(".new").write_text(f"{token}\n")
        self.token_file.with_suffix(".new").replace(self.token_file)

    def publish(self, kind, pod, node):
        with self.changed:
            self.version += 1
            pod["metadata"]["resourceVersion"] = str(self.version)
            event = {"type": kind, "object": {"kind": "Pod", "apiVersion": "v1", **pod}}
            self.events.append((self.version, node, copy.deepcopy(event)))
            self.changed.notify_all()

    def add(self, pod):
        with self.changed:
            self.pods[pod["metadata"]["uid"]] = pod
            self.publish("ADDED", pod, pod["spec"]["nodeName"])
        return pod

    def delete(self, pod):
        with self.changed:
            del self.pods[pod["metadata"]["uid"]]
            pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
            self.publish("MODIFIED", pod, pod["spec"]["nodeName"])
            self.publish("DELETED", pod, pod["spec"]["nodeName"])

    def bookmark(self):
        """Only on request: a real server sends none while the cluster's pods stay as they are."""
        self.publish("BOOKMARK", {"metadata": {}}, None)
        wait_until(lambda: self.version in self.versions_told, "the bookmark to be sent")

    def end_watches(self):
        with self.changed:
            self.era += 1
            self.changed.notify_all()

    def wait_for(self, count):
        """The requests so far, once there are that many."""
        wait_until(lambda: len(self.requests) >= count, f"{count} requests")
        return self.requests[:count]

    def wait_for_newest_watch(self):
        """Until a watch has been granted that starts at the present version."""
        wanted = ("watch", 200, self.version)
        wait_until(
            lambda: wanted in [(r.verb, r.status, r.version) for r in self.requests], "a watch"
        )
