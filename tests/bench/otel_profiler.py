"""How to run the OpenTelemetry eBPF profiler, and how to read the OTLP that it sends."""

import functools
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import grpc

from profilers import Profiler
from receiver import Message
from stacks import Stack

SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"


@functools.cache
def symbols_of(library: str) -> list[tuple[int, str]]:
    """From the debug file of the C library or its loader."""
    path = subprocess.check_output(["cc", f"-print-file-name={library}"], text=True).strip()
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    first, rest = re.findall(r"Build ID: (..)(\w+)", notes)[0]
    debug = f"/usr/lib/debug/.build-id/{first}/{rest}.debug"
    table = subprocess.check_output(["nm", "-n", debug], text=True)
    return [(int(at, 16), name) for at, name in re.findall(r"^(\w+) [TtWw] (\w+)", table, re.M)]


@functools.cache
def name_near_root(library: str, address: int) -> str | None:
    """It leaves native names to the server. These are the ones that tell a whole stack."""
    if not re.match(r"libc\.so|ld-linux", library):
        return None
    before = [symbol for symbol in symbols_of(library) if symbol[0] <= address]
    aliases = [name for at, name in before if at == before[-1][0]]
    return min(aliases, key=len, default=None)


class Export:
    """One ExportProfilesServiceRequest."""

    def __init__(self, data: bytes) -> None:
        self.request = Message(data)
        (dictionary,) = self.request.messages(2)
        self.mappings, self.locations = dictionary.messages(1), dictionary.messages(2)
        self.functions, self.frame_lists = dictionary.messages(3), dictionary.messages(7)
        self.strings = [text.decode(errors="replace") for text in dictionary.blobs[5]]
        self.attributes = [
            (self.strings[each.number(1)], "".join(value.text(1) for value in each.messages(2)))
            for each in dictionary.messages(6)
        ]

    def attribute(self, indices: list[int], key: str) -> str:
        return dict(self.attributes[index] for index in indices).get(key, "")

    def stack(self, sample: Message) -> Stack:
        nr_timestamps = sum(map(len, sample.blobs[5])) // 8
        stack = Stack([], [], nr_timestamps)
        stack.process = self.attribute(sample.repeated(2), "thread.name")
        for index in reversed(self.frame_lists[sample.number(1)].repeated(1)):
            location = self.locations[index]
            lines = location.messages(3)
            name = self.strings[self.functions[lines[0].number(1)].number(1)] if lines else None
            if self.attribute(location.repeated(4), "profile.frame.type") == "kernel":
                stack.kernel.append(name)
                continue
            if not name and len(stack.user) < 2:
                library = self.strings[self.mappings[location.number(1)].number(4)]
                name = name_near_root(library, location.number(2))
            stack.user.append(name)
        return stack

    def stacks(self) -> Iterator[Stack]:
        for resource in self.request.messages(1):
            for scope in resource.messages(2):
                for profile in scope.messages(2):
                    yield from map(self.stack, profile.messages(2))


@dataclass
class OtelProfiler(Profiler):
    """It cannot be confined to some processes, so it is only for guests."""

    binary: str

    runs_inside = False
    defers_work = False

    @contextmanager
    def serving(self) -> Iterator[None]:
        self.pushes: list[bytes] = []

        def export(request: bytes, context: object) -> bytes:
            self.pushes.append(request)
            return b""

        methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
        handler = grpc.method_handlers_generic_handler(SERVICE, methods)
        server = grpc.server(ThreadPoolExecutor(1), [handler])
        self.port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield
        finally:
            server.stop(0).wait()

    def commands(self) -> list[list[str]]:
        push = [f"-collection-agent=127.0.0.1:{self.port}", "-disable-tls"]
        # As often as wick, which is half as often as by default.
        pace = [f"-samples-per-second={self.hertz}", "-reporter-interval=10s"]
        return [[self.binary, *push, *pace]]

    def stacks(self) -> Iterator[Stack]:
        for push in self.pushes:
            yield from Export(push).stacks()
