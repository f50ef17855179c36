"""Builds wick and test programs for a guest's architecture."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from debian import SetupError, output_of
from images import CHECKOUT, sysroot
from machines import Architecture


def tool(name: str) -> str:
    return output_of(CHECKOUT / "tools/find-tool", name).strip()


def c_compiler(architecture: Architecture) -> list[str]:
    if architecture.is_native:
        return ["cc"]
    return [
        tool("clang"),
        f"--target={architecture.name}-linux-gnu",
        f"--sysroot={sysroot(architecture)}",
        f"--ld-path={tool('ld.lld')}",
        "-Qunused-arguments",
    ]


def build_wick(architecture: Architecture) -> Path:
    build = "build" if architecture.is_native else f"build/{architecture.name}"
    settings = [f"BUILD={build}", f"ARCH={architecture.name}"]
    if not architecture.is_native:
        settings.append(f"CC={shlex.join(c_compiler(architecture))}")
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    command = ["make", "-s", "-C", str(CHECKOUT), jobs, *settings]
    if subprocess.run(command, stdout=sys.stderr, env=environment).returncode:
        raise SetupError(f"wick does not build for {architecture.name}")
    return CHECKOUT / build / "wick"


def build_program(architecture: Architecture, source: Path, output: Path, *flags: str) -> None:
    if source.suffix == ".go":
        settings = (f"GOARCH={architecture.debian}", "CGO_ENABLED=0")
        output_of("env", *settings, tool("go"), "build", *flags, "-o", output, source)
    else:
        output_of(*c_compiler(architecture), "-D_GNU_SOURCE", source, "-o", output, *flags)
