"""Requests' labels, whose way from the thread pointer differs with the CPU and the TLS model."""

import pytest

from cross import build_program
from images import CHECKOUT
from machines import ARM64
from recording import RECORD, record, record_with

SOURCES = CHECKOUT / "tests/workloads/requests"
BY_SPAN = "wick report /tmp/last.pb.gz --by span_id --match 'http_route!=\"\"' -o /tmp/last.folded"
COMMANDS = {
    "executable": "c-server 3",
    "static": "c-opener 3 usual /run/bin/variable.so",
    "dynamic": "env GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0 c-opener 3 usual /run/bin/variable.so",
    "initial exec": "c-opener 3 usual /run/bin/initial.so",
    "go": "go-server 3",
}


@pytest.fixture(scope="session")
def servers(machine, booted):
    architecture, folder = machine.kernel.architecture, booted.exchange / "servers"
    folder.mkdir()
    server, variable = SOURCES / "server.c", SOURCES / "variable.c"
    library = ["-O2", "-shared", "-fPIC"]
    descriptors = [] if architecture is ARM64 else ["-mtls-dialect=gnu2"]
    for name, source, flags in (
        ("c-server", server, ["-O2", "-pthread", "-rdynamic", str(variable)]),
        ("c-opener", server, ["-O2", "-pthread", "-ldl"]),
        ("variable.so", variable, [*library, *descriptors]),
        # Aligned as the C library's spare room is.
        ("initial.so", variable, [*library, "-ftls-model=initial-exec", "-DALIGNMENT=16"]),
        ("go-server", SOURCES / "go/main.go", ["-ldflags=-s -w"]),
    ):
        build_program(architecture, source, folder / name, *flags)
    booted.run("cp /exchange/servers/* /run/bin")
    record(booted, "-- sh -c 'go-server 1 >/dev/null; sleep 10'")  # So that it is indexed.


@pytest.mark.parametrize("model", COMMANDS)
def test_samples_have_their_own_request(guest, servers, model):
    command = f"{RECORD} --request-labels http.route -- {COMMANDS[model]} >/dev/null"
    stacks = record_with(guest, f"{command}\n{BY_SPAN}").stacks
    stacks.expect(r";(main\.)?work")
    assert not stacks.matching("between_requests")
    for stack in stacks.without("truncated").counts:
        names = [name.removeprefix("main.") for name in stack.split(";")]
        (number,) = (int(name[8:], 16) for name in names if name.startswith("span_id="))
        spelt = [name == "one" for name in names if name in ("zero", "one")]
        assert spelt == [bool(number >> bit & 1) for bit in range(len(spelt))], stack
