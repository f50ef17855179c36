"""A server that takes Pyroscope's pushes and only keeps them, and a reader of protobuf fields."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VARINT, FIXED64, BYTES = 0, 1, 2


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


class Message:
    """The fields of a protobuf message, by number."""

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, list[int]] = defaultdict(list)
        self.blobs: dict[int, list[bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            key, at = read_varint(data, at)
            field, kind = key >> 3, key & 7
            if kind == VARINT:
                value, at = read_varint(data, at)
                self.numbers[field].append(value)
                continue
            size, at = read_varint(data, at) if kind == BYTES else (8 if kind == FIXED64 else 4, at)
            self.blobs[field].append(data[at : at + size])
            at += size

    def messages(self, field: int) -> list["Message"]:
        return [Message(blob) for blob in self.blobs[field]]

    def number(self, field: int) -> int:
        return self.numbers[field][-1] if self.numbers[field] else 0

    def repeated(self, field: int) -> list[int]:
        """Packed or not."""
        values, packed, at = list(self.numbers[field]), b"".join(self.blobs[field]), 0
        while at < len(packed):
            value, at = read_varint(packed, at)
            values.append(value)
        return values

    def text(self, field: int) -> str:
        return b"".join(self.blobs[field]).decode(errors="replace")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Receiver"

    def do_POST(self) -> None:
        self.server.pushes.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/proto")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments: object) -> None:
        pass


class Receiver(ThreadingHTTPServer):
    """Listens on loopback, in the network namespace of the thread that makes it."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pushes: list[bytes] = []

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()


def profiles_in(pushes: list[bytes]) -> Iterator[tuple[str, bytes]]:
    """The service and the gzipped pprof of each."""
    for push in pushes:
        for series in Message(push).messages(1):
            labels = {pair.text(1): pair.text(2) for pair in series.messages(1)}
            for sample in series.messages(2):
                yield labels["service_name"], sample.blobs[1][0]
