"""Real Pyroscope and Parca: how to start them on loopback, and how to read a profile back."""

import base64
import http.client
import json
import shutil
import socket
import subprocess
from collections import Counter
from datetime import datetime, timezone
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from delivery.wire import parse_pprof, pprof_stacks
from harness import wait_until

Stacks = Counter[tuple[str, ...]]
TENANT = "team-a"  # Of every query. It counts only where tenants are switched on.


class Server:
    name: str
    port: int
    ready_path: str
    releases: str

    def __init__(self, folder: Path, *extra: str) -> None:
        if not shutil.which(self.name):
            pytest.skip(f"{self.name} is not on PATH; get it from {self.releases}")
        self.url = f"http://127.0.0.1:{self.port}"
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", self.port)), f"another {self.name} is running"
        with (folder / "log").open("w") as log:
            command = [self.name, *self.flags(folder), *extra]
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        wait_until(self.is_ready, self.name, timeout=180)

    def flags(self, folder: Path) -> list[str]:
        raise NotImplementedError

    def is_ready(self) -> bool:
        assert self.process.poll() is None, f"{self.name} ended; see the log in its folder"
        try:
            return self.fetch(self.ready_path)[0] == 200
        except OSError:
            return False

    def fetch(self, path: str, body: dict[str, Any] | None = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        headers = {"Content-Type": "application/json", "X-Scope-OrgID": TENANT}
        connection.request(
            "POST" if body else "GET", path, json.dumps(body) if body else None, headers
        )
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        status, text = self.fetch(path, body)
        assert status == 200, text
        return json.loads(text)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def selector(labels: dict[str, str]) -> str:
    return "{" + ",".join(f"{name}={json.dumps(value)}" for name, value in labels.items()) + "}"


class Pyroscope(Server):
    name, port, ready_path = "pyroscope", 4040, "/ready"
    releases = "https://github.com/grafana/pyroscope/releases"

    def flags(self, folder: Path) -> list[str]:
        """No limit is changed."""
        addresses = """server.http-listen-address server.grpc-listen-address memberlist.bind-addr
            memberlist.advertise-addr distributor.ring.instance-addr segment-writer.lifecycler.addr
            query-frontend.instance-addr overrides-exporter.ring.instance-addr"""
        rest = """-architecture.storage=v2 -usage-stats.enabled=false -tracing.enabled=false
            -self-profiling.disable-push=true -symbolizer.enabled=false
            -segment-writer.min-ready-duration=0s -metastore.min-ready-duration=0s"""
        return [*(f"-{flag}=127.0.0.1" for flag in addresses.split()), *rest.split()]

    def totals(self, kind: str, labels: dict[str, str], start_ns: int, end_ns: int) -> Stacks:
        query = {"profileTypeID": kind, "labelSelector": selector(labels), "maxNodes": 1 << 20}
        times = {"start": start_ns // 10**6, "end": end_ns // 10**6}
        answer = self.ask("/querier.v1.QuerierService/SelectMergeProfile", query | times)
        strings = answer.get("stringTable")
        names = {f["id"]: strings[int(f["name"])] for f in answer.get("function", [])}
        frames = {
            place["id"]: [names[line["functionId"]] for line in place["line"]]
            for place in answer.get("location", [])
        }
        stacks: Stacks = Counter()
        for sample in answer.get("sample", []):
            stack = tuple(name for id in sample["locationId"] for name in frames[id])
            stacks[stack] += int(sample["value"][0])
        return stacks


class Parca(Server):
    name, port, ready_path = "parca", 7070, "/api/profiles/types"
    releases = "https://github.com/parca-dev/parca/releases"

    def flags(self, folder: Path) -> list[str]:
        config = "object_storage: {bucket: {type: FILESYSTEM, config: {directory: ./data}}}"
        (folder / "parca.yaml").write_text(config)
        return [
            f"--http-address=127.0.0.1:{self.port}",
            "--debuginfod-upstream-servers=",
            "--debuginfo-cache-dir=./cache",
        ]

    def totals(self, kind: str, labels: dict[str, str], start_ns: int, end_ns: int) -> Stacks:
        def moment(ns: int) -> str:
            return datetime.fromtimestamp(ns / 1e9, timezone.utc).strftime("%FT%T.%fZ")

        query = {
            "mode": "MODE_MERGE",
            "report_type": "REPORT_TYPE_PPROF",
            "merge.query": kind + selector(labels),
            "merge.start": moment(start_ns),
            "merge.end": moment(end_ns),
        }
        status, text = self.fetch(f"/api/profiles/query?{urlencode(query)}")
        if status == 404:
            return Counter()
        assert status == 200, text
        stacks: Stacks = pprof_stacks(parse_pprof(base64.b64decode(json.loads(text)["pprof"])))
        return stacks
