"""Unusual frames and layouts of compiled code come out as exact chains."""

import os
import platform
import re

import pytest

from known_chains import C_SHAPES, CUT_ON_ARM64, MAIN, ONE, check_chain
from walks import chains_of, check_whole, on_both_paths, record_on

SECONDS = 0.5
only_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def calls_of_library(profile):
    """What main() calls, less the moment that it spends on its arguments."""
    called = profile.under("calls_library")
    assert called.total > 0.98 * profile.under("main").total, profile.describe()
    return called


def check_shape(record, path, program, shape):
    profile = record_on(path, record, program, shape, SECONDS)
    check_chain(chains_of(profile), C_SHAPES[shape], at_least=50)
    check_whole(profile)


@on_both_paths
@pytest.mark.parametrize("shape", C_SHAPES)
def test_shape(record, build, path, shape):
    if platform.machine() == "aarch64" and shape in CUT_ON_ARM64:
        pytest.skip(CUT_ON_ARM64[shape])
    check_shape(record, path, build("frames.c"), shape)


@on_both_paths
@pytest.mark.parametrize(
    ("compiler", "flags", "shape"),
    [
        ("gcc", ["-static"], "coroutine"),
        ("gcc", ["-static-pie"], "alternate_stack"),
        ("gcc", ["-g", *NO_TABLES], "realigned"),
        ("gcc", ["-g", "-gz", *NO_TABLES], "realigned"),
        ("gcc", NO_TABLES, "called_back"),
        ("clang", NO_TABLES, "with_alloca"),
        ("musl-gcc", [], "formats_text"),
        ("musl-gcc", [], "threaded"),
        ("musl-gcc", [], "alternate_stack"),
        ("musl-gcc", ["-static"], "called_back"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
def test_build(record, build, path, compiler, flags, shape):
    check_shape(record, path, build("frames.c", *flags, compiler=compiler), shape)


@on_both_paths
@pytest.mark.parametrize("layout", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_plt_and_lazy_binding(record, build, path, linker, layout):
    """With LD_BIND_NOT, every call takes the stub's slow half and the loader's trampoline."""
    program = build("frames.c", f"-fuse-ld={linker}", layout, "-Wl,-z,lazy", compiler="clang")
    environment = {**os.environ, "LD_BIND_NOT": "1"}
    profile = record_on(path, record, program, "calls_library", SECONDS, env=environment)
    check_whole(profile)
    called = calls_of_library(profile)
    check_chain(chains_of(called), (".", f"{MAIN};calls_library"), at_least=200)
    in_loader = called.where(lambda sample: "/ld-linux" in sample.frames[-1].module)
    assert in_loader.total >= 100, profile.describe()


@on_both_paths
@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_samples_inside_plt_stubs(record, build, path, linker):
    program = build("stubs.c", f"-fuse-ld={linker}", "-pie", "-Wl,-z,lazy", compiler="clang")
    profile = record_on(path, record, program, SECONDS)
    check_whole(profile)
    stubs = calls_of_library(profile).where(lambda s: re.search(r"@plt|^stubs\+", s.user[-1]))
    print(f"{stubs.total} of {profile.total} samples in a stub")
    check_chain(chains_of(stubs), (".", f"{MAIN};calls_library{ONE}$"), at_least=50)


@on_both_paths
def test_code_with_no_table_and_no_frame_pointer_is_cut_not_guessed(record, build, path):
    profile = record_on(path, record, build("frames.c"), "unlinked_made_code", SECONDS)
    chain = r"\[truncated: no unwind info\];\[anon\];plain;spin"
    check_chain(chains_of(profile), (";spin", chain), at_least=200)


@on_both_paths
@pytest.mark.parametrize("algorithm", ["rsa2048", "sha512"])
def test_openssl_assembly(record, path, algorithm):
    """Its big-number and hash routines keep the CFA in scratch registers and in memory."""
    sizes = ["-bytes", "16384"] if algorithm == "sha512" else []
    profile = record_on(path, record, "openssl", "speed", "-seconds", "1", *sizes, algorithm)
    assert profile.share(lambda sample: "libcrypto" in sample.frames[-1].module) > 0.5
    check_whole(profile, 0.998)


@only_x86
@pytest.mark.parametrize("flags", [[], ["--table-memory", "0"]], ids=["kernel", "user space"])
def test_32_bit_process_keeps_its_time_and_its_leaf(record, build, flags):
    profile = record(*flags, "--", build("frames.c", "-m32"), "plain", 0.5)
    spinning = profile.under("spin")
    spinning.expect_seconds(0.5, abs=0.1)
    assert {tuple(sample.user) for sample in spinning} == {("[truncated: 32 bit process]", "spin")}
