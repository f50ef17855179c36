#!/usr/bin/python3
"""Runs a command, or a shell, as root in a QEMU guest, and exits as it did.

wick is built for the guest and is on its PATH. The command starts in the checkout, which is
the only folder of the host that the guest can change.

  guest.py 5.10-arm64 -- wick check
  guest.py --build tests/kernels/workloads/chains.c 6.12-arm64 -- \\
      wick record -o build/x.folded -- chains leaf 1000
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from cross import build_program, build_wick
from debian import SetupError
from machines import KERNELS, kernel_named
from qemu import Machine


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [OPTION]... KERNEL [-- COMMAND...]",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("kernel", metavar="KERNEL", help=", ".join(kernel.name for kernel in KERNELS))
    add(
        "--build",
        action="append",
        default=[],
        metavar="'SOURCE [FLAG]...'",
        help="build a C or Go program for the guest and put it on its PATH",
    )
    add(
        "--package",
        action="append",
        default=[],
        help="add a Debian package to the root of a guest of the other architecture",
    )
    add("--env", action="append", default=[], metavar="NAME", help="pass a variable on")
    add("--append", default="", metavar="TEXT", help="add to the kernel's command line")
    add("--cpus", type=int, default=2)
    add("--memory", type=int, default=4096, metavar="MB")
    add("--timeout", type=float, metavar="SECONDS")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    return parser.parse_args(words[:split]), words[split + 1 :]


def main() -> int:
    arguments, command = parse_arguments()
    kernel = kernel_named(arguments.kernel)
    if arguments.package and kernel.architecture.is_native:
        raise ValueError("this guest has the host's files: install the package on the host")
    wick = build_wick(kernel.architecture)
    for source, *flags in map(shlex.split, arguments.build):
        build_program(kernel.architecture, Path(source), wick.parent / Path(source).stem, *flags)
    machine = Machine(
        kernel,
        wick,
        cpus=arguments.cpus,
        memory_mb=arguments.memory,
        kernel_arguments=arguments.append,
        packages=arguments.package,
        environment={name: os.environ.get(name, "") for name in arguments.env},
    )
    if not command:
        return machine.run("bash", interactive=True, timeout=arguments.timeout)
    script = f"{shlex.join(command)} </dev/null"
    if not sys.stdout.isatty():
        script = shlex.join(["bash", "-o", "pipefail", "-c", f"{script} 2>&1 | cat"])
    return machine.run(script, interactive=False, timeout=arguments.timeout)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (SetupError, ValueError) as error:
        sys.exit(f"guest.py: {error}")
    except subprocess.TimeoutExpired as error:
        sys.exit(f"guest.py: stopped after {error.timeout:.0f} s")
    except KeyboardInterrupt:
        sys.exit(130)
