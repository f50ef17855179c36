"""Requests' labels, whose way from the thread pointer differs with the CPU and the TLS model."""

import pytest

from cross import build_program
from images import CHECKOUT
from machines import ARM64
from recording import RECORD, record_with

SOURCES = CHECKOUT / "tests/workloads/requests"
BY_SPAN = "wick report /tmp/last.pb.gz --by span_id --match 'http_route!=\"\"' -o /tmp/last.folded"
NO_STATIC_ROOM = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0"
# By the process's name. The first run of the Go server is for it to be indexed.
COMMANDS = {
    "executable": "go-server 1; executable 4",
    "static": "static 4 usual /run/bin/variable.so",
    "dynamic": f"{NO_STATIC_ROOM} dynamic 4 usual /run/bin/variable.so",
    "initial": "initial 4 usual /run/bin/initial.so",
    "go-server": "go-server 3",
}


@pytest.fixture(scope="session")
def servers(machine, booted):
    architecture, folder = machine.kernel.architecture, booted.exchange / "servers"
    folder.mkdir()
    server, variable = SOURCES / "server.c", SOURCES / "variable.c"
    library = ["-O2", "-shared", "-fPIC"]
    descriptors = [] if architecture is ARM64 else ["-mtls-dialect=gnu2"]
    for name, source, flags in (
        ("executable", server, ["-O2", "-pthread", "-rdynamic", str(variable)]),
        ("static", server, ["-O2", "-pthread", "-ldl"]),
        ("variable.so", variable, [*library, *descriptors]),
        # Aligned as the C library's spare room is.
        ("initial.so", variable, [*library, "-ftls-model=initial-exec", "-DALIGNMENT=16"]),
        ("go-server", SOURCES / "go/main.go", ["-ldflags=-s -w"]),
    ):
        build_program(architecture, source, folder / name, *flags)
    booted.run("cp /exchange/servers/* /run/bin; cd /run/bin; cp static dynamic; cp static initial")


def test_samples_have_their_own_request(guest, servers):
    work = "; ".join(COMMANDS.values())
    command = f"{RECORD} --request-labels http.route -- sh -c '{work}' >/dev/null"
    stacks = record_with(guest, f"{command}\n{BY_SPAN}").stacks
    for process in COMMANDS:
        stacks.expect(rf"(^|;){process};.*;(main\.)?work", at_least=30)
    assert not stacks.matching("between_requests")
    for stack in stacks.without("truncated").counts:
        names = [name.removeprefix("main.") for name in stack.split(";")]
        (number,) = (int(name[8:], 16) for name in names if name.startswith("span_id="))
        spelt = [name == "one" for name in names if name in ("zero", "one")]
        assert spelt == [bool(number >> bit & 1) for bit in range(len(spelt))], stack
