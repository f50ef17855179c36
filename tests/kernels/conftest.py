"""A test that takes `guest` runs once for each kernel. A kernel's tests share one boot."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from cross import build_program, build_wick
from images import HERE
from machines import ARM64, Architecture, Kernel, selected_kernels
from qemu import Guest, Machine
from recording import record

INTERPRETERS = ("nodejs", "python3", "ruby")
KERNEL_TROUBLE = re.compile(r"BUG:|WARNING: CPU|Oops|soft lockup|detected stall")


def build_workloads(architecture: Architecture, folder: Path) -> None:
    c_flags = ["-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-Wl,-z,lazy"]
    if architecture is ARM64:
        c_flags.append("-mbranch-protection=standard")
    folder.mkdir()
    for source in (HERE / "workloads").iterdir():
        flags = c_flags if source.suffix == ".c" else []
        build_program(architecture, source, folder / source.stem, *flags)


@pytest.fixture(scope="session", params=selected_kernels(), ids=lambda kernel: kernel.name)
def machine(request: Any) -> Machine:
    kernel: Kernel = request.param
    return Machine(kernel, build_wick(kernel.architecture), packages=INTERPRETERS)


@pytest.fixture(scope="session")
def booted(machine: Machine) -> Iterator[Guest]:
    with Guest(machine) as guest:
        build_workloads(machine.kernel.architecture, guest.exchange / "workloads")
        guest.run('cp "$WICK" /exchange/workloads/* /run/bin; dmesg -c')
        # Indexing is slow under emulation, and no stack is walked in the kernel until it is done.
        work = "chains kernel 200; chains vdso 200; goroutines 200"
        for seconds in (0, 120):
            if record(guest, f"-- sh -c '{work}; sleep {seconds}'").stacks.matching("vfs_read"):
                break
        yield guest


@pytest.fixture
def guest(booted: Guest) -> Iterator[Guest]:
    """wick and every program in workloads/ are on its PATH. Leave it as you found it."""
    yield booted
    log = booted.run("dmesg -c").stdout
    assert not KERNEL_TROUBLE.search(log), log


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Prints what tests noted with `record_property`."""
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    notes = [note for report in reports for note in report.user_properties]
    if notes:
        terminalreporter.section("verifier")
    for kernel, text in notes:
        terminalreporter.line(f"{kernel:14}{text}")
