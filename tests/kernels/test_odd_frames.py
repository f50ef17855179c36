"""The chains of the end-to-end tests, on every kernel and with arm64's own kinds of frames."""

import re
import shlex
import shutil
from collections import Counter

import pytest

from cross import build_program, c_compiler, tool
from debian import Archive, cached, output_of
from images import CHECKOUT, SYSROOT_SUITE
from known_chains import C_SHAPES, CGO_SHAPES, CUT_ON_ARM64, GO_SHAPES, check_chain
from machines import ARM64
from recording import record

WORKLOADS = CHECKOUT / "tests/workloads"
OPTIMIZE = ["-O2", "-fomit-frame-pointer", "-pthread"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
on_both_paths = pytest.mark.parametrize("flags", ["", "--table-memory 0"], ids=["kernel", "late"])


def musl_flags(architecture, folder):
    """Links against Debian's musl, whose library is its loader too and is put in `folder`."""

    def make(root):
        archive = Archive(root / "apt", SYSROOT_SUITE, architecture.debian)
        archive.unpack(["musl", "musl-dev"], root, with_dependencies=False)
        shutil.rmtree(archive.folder)

    root, name = cached(f"musl-{architecture.debian}", make), f"{architecture.name}-linux-musl"
    libraries = root / "usr/lib" / name
    shutil.copy(libraries / "libc.so", folder)
    start = [libraries / file for file in ("Scrt1.o", "crti.o", "crtn.o")]
    headers = ["-nostdinc", "-isystem", root / "usr/include" / name]
    loader = "-Wl,-dynamic-linker,/tmp/odd/libc.so"
    return [
        *headers,
        "-nostdlib",
        "-pie",
        "-fPIE",
        *start,
        f"-L{libraries}",
        "-lc",
        "-lgcc",
        loader,
    ]


@pytest.fixture(scope="session")
def programs(booted):
    """Builds them into /tmp/odd in the guest."""
    architecture, folder = booted.kernel.architecture, booted.exchange / "odd"
    folder.mkdir()
    signed = ["-mbranch-protection=standard"] if architecture is ARM64 else []
    variants = {
        "glibc": signed,
        "bare": [*signed, *NO_TABLES],
        "musl": musl_flags(architecture, folder),
    }
    for name, flags in variants.items():
        build_program(architecture, WORKLOADS / "frames.c", folder / name, *OPTIMIZE, *flags)
    settings = [f"GOARCH={architecture.debian}", f"CC={shlex.join(c_compiler(architecture))}"]
    for name, has_c in (("go", 0), ("cgo", 1)):
        command = [f"CGO_ENABLED={has_c}", tool("go"), "build", "-buildvcs=false"]
        output_of("env", "-C", WORKLOADS / "go_frames", *settings, *command, "-o", folder / name)
    booted.run("cp -r /exchange/odd /tmp")
    # Indexing is slow under emulation, so it is done once beforehand.
    record(booted, "-- sh -c 'cd /tmp/odd; ./musl plain 0.1; ./go 0.1 compute; ./cgo 0.1 compute'")


def chains_of(stacks):
    chains = Counter()
    for stack, count in stacks.counts.items():
        chains[re.sub(r";?[^;]+_\[k\]", "", stack.partition(";")[2])] += count
    return chains


@on_both_paths
@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        ("glibc", list(C_SHAPES)),
        ("bare", ["realigned", "large_frame", "with_alloca", "threaded"]),
        # Not reads_clock: Debian 12's musl does not find the vDSO of newer arm64 kernels.
        ("musl", ["called_back", "threaded", "alternate_stack", "formats_text"]),
    ],
    ids=["glibc", "no tables", "musl"],
)
def test_c_chains_are_exact(guest, programs, flags, program, shapes):
    if guest.kernel.architecture is ARM64:
        shapes = [shape for shape in shapes if shape not in CUT_ON_ARM64]
    # Each shape runs under its own name, which tells their samples apart.
    guest.run(f"cd /tmp; for shape in {' '.join(shapes)}; do ln -sf odd/{program} $shape; done")
    script = "; ".join(f"/tmp/{shape} {shape} 0.6" for shape in shapes)
    stacks = record(guest, f"{flags} --buffer-size 32MiB -- sh -c '{script}'").stacks
    for shape in shapes:
        check_chain(chains_of(stacks.matching(f"^{shape};").whole()), C_SHAPES[shape], at_least=5)
    stacks.without("^wick;").expect_whole(0.99)


@on_both_paths
@pytest.mark.parametrize("program", ["go", "cgo"])
def test_go_chains_are_exact(guest, programs, flags, program):
    shapes = GO_SHAPES if program == "go" else CGO_SHAPES
    stacks = record(
        guest, f"{flags} --buffer-size 32MiB -- /tmp/odd/{program} 2 {' '.join(shapes)}"
    ).stacks
    for shape in shapes.values():
        check_chain(chains_of(stacks.whole()), shape, at_least=1)
    stacks.without("^wick;").expect_whole(0.995)
