"""The architectures and kernels that wick is tested on."""

import os
import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    name: str  # As `uname -m` prints it.
    debian: str  # Go uses the same names.
    console: str
    board: str
    emulated_cpu: str

    @property
    def is_native(self) -> bool:
        return self.name == platform.machine()


# Bytewise string instructions and a fifth level of page tables are slow to emulate.
X86_64 = Architecture("x86_64", "amd64", "ttyS0", "q35", "max,erms=off,fsrm=off,la57=off")
# Pointer authentication is on, with a cipher that is quick to emulate.
ARM64 = Architecture("aarch64", "arm64", "ttyAMA0", "virt", "max,pauth-impdef=on,sve=off")
HOST = ARM64 if ARM64.is_native else X86_64


@dataclass(frozen=True)
class Kernel:
    version: str
    suite: str  # The Debian release that has it.
    architecture: Architecture

    @property
    def name(self) -> str:
        return f"{self.version}-{self.architecture.debian}"


KERNELS = [
    Kernel("5.10", "bullseye", X86_64),
    Kernel("6.1", "bookworm", X86_64),
    Kernel("6.12", "trixie", X86_64),
    Kernel("newest", "trixie-backports", X86_64),
    Kernel("5.10", "bullseye", ARM64),
    Kernel("6.12", "trixie", ARM64),
]


def kernel_named(name: str) -> Kernel:
    """A bare version means the host's architecture."""
    for kernel in KERNELS:
        if kernel.name in (name, f"{name}-{HOST.debian}"):
            return kernel
    raise ValueError(f"no kernel {name}; there are: {', '.join(k.name for k in KERNELS)}")


def selected_kernels() -> list[Kernel]:
    return [kernel_named(name) for name in os.environ.get("KERNELS", "").split()] or KERNELS
