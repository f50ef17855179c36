"""A port on loopback in front of a server, which can fail in the ways that networks do."""

import contextlib
import itertools
import select
import socket
import struct
import threading

FAULTS = ["down", "hang", "reset", "errors"]


class Relay:
    """Until heal() it acts out `fault`, and nothing reaches the server."""

    def __init__(self, server_port, fault):
        self.server_port, self.fault = server_port, fault
        self.statuses = itertools.cycle([429, 500])
        self.connections = 0
        self.socket = socket.socket()
        self.socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        if fault != "down":
            self.listen()

    def listen(self):
        self.socket.listen()
        threading.Thread(target=self.accept, daemon=True).start()

    def heal(self):
        fault, self.fault = self.fault, None
        if fault == "down":
            self.listen()

    def close(self):
        with self.socket, contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.socket.accept()
                self.connections += 1
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError):
            getattr(self, self.fault or "forward")(client)

    def forward(self, client):
        with socket.create_connection(("127.0.0.1", self.server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([client, server], [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    (server if source is client else client).sendall(data)

    def hang(self, client):
        while client.recv(1 << 16) and self.fault:
            pass

    def reset(self, client):
        client.recv(1 << 16)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def errors(self, client):
        """Only for HTTP/1.1."""
        client.recv(1 << 16)
        head = (
            f"HTTP/1.1 {next(self.statuses)} No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        )
        client.sendall(head.encode())
        while client.recv(1 << 16):
            pass

    def tunnel(self, client):
        """Not a fault: a proxy that takes CONNECT, and leads only to the one server."""
        if client.recv(1 << 16).startswith(b"CONNECT "):
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            self.forward(client)
