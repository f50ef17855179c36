"""The tests that take `guest` share one boot."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from debian import output_of
from delivery.fakes import HttpFake
from disk import disk_image
from images import CHECKOUT
from machine import HOST_ADDRESS, DiskMachine, private_network
from machines import kernel_named
from qemu import Guest


@pytest.fixture(scope="session")
def package() -> Path:
    return Path(os.environ["WICK_PACKAGE"])


@pytest.fixture(scope="session")
def billing(tmp_path_factory: Any) -> Path:
    """A program with no frame pointers that works in billing_work()."""
    program: Path = tmp_path_factory.mktemp("billing") / "worker"
    source = CHECKOUT / "tests/workloads/named_work.c"
    flags = ("-O2", "-fomit-frame-pointer", "-static", "-DWORK=billing_work")
    output_of("cc", *flags, "-o", program, source)
    return program


@pytest.fixture(scope="session")
def guest(package: Path) -> Iterator[Guest]:
    kernel = kernel_named(os.environ.get("KERNEL") or "6.12")
    disk = disk_image(output_of("dpkg-deb", "--field", package, "Depends").strip())
    machine = DiskMachine(kernel, Path(), memory_mb=3072, disk=disk)
    machine.fetch()
    with private_network(), Guest(machine) as guest:
        yield guest


@pytest.fixture(scope="module")
def pyroscope(guest: Guest) -> Iterator[Any]:
    server = HttpFake(host=HOST_ADDRESS)
    yield server
    server.close()
    for labels in {str(profile.labels) for profile in server.profiles}:
        print(labels)
    # A slow guest times out and pushes again, which the server lists here as a duplicate.
    print(*server.violations)
