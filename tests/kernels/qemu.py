"""Boots a guest and runs commands in it."""

import os
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from debian import SetupError
from images import CHECKOUT, initramfs, kernel_files, sysroot
from machines import Kernel

# The last three make an emulated guest several times faster.
KERNEL_ARGUMENTS = "loglevel=1 panic=-1 no_timer_check mitigations=off init_on_alloc=0 tsc=reliable"

# Reads job numbers from the console. A job's files are in the exchange folder.
JOB_SERVER = """
echo finished boot 0
while read -r job; do
    sh -e /exchange/$job.sh </dev/null >/tmp/$job.out 2>/tmp/$job.err
    status=$?
    cp /tmp/$job.out /tmp/$job.err /exchange
    echo finished $job $status
done
"""


@dataclass
class Machine:
    kernel: Kernel
    wick: Path
    cpus: int = 2
    memory_mb: int = 2048
    kernel_arguments: str = ""
    packages: Sequence[str] = ()
    environment: dict[str, str] = field(default_factory=dict)

    def root(self) -> Path:
        """A guest of the host's architecture sees the host's files, and so has all its tools."""
        if self.kernel.architecture.is_native:
            return Path("/")
        return sysroot(self.kernel.architecture, self.packages)

    def is_emulated(self) -> bool:
        return not (self.kernel.architecture.is_native and os.environ.get("KVM") == "1")

    def processor(self) -> list[str]:
        if self.is_emulated():
            return ["-accel", "tcg,thread=multi", "-cpu", self.kernel.architecture.emulated_cpu]
        return ["-accel", "kvm", "-cpu", "host"]

    def command(self, exchange: Path, script: str, *, interactive: bool = False) -> list[str]:
        """Prepares `exchange`, and returns the QEMU command that runs `script` in the checkout."""
        architecture, files = self.kernel.architecture, kernel_files(self.kernel)
        variables = {"WICK": str(self.wick), "EMULATED": "1" if self.is_emulated() else ""}
        variables |= self.environment
        preamble = [
            "" if interactive else "stty -echo -opost",
            f"cd {shlex.quote(str(CHECKOUT))}",
            *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
            'PATH="/run/bin:${WICK%/*}:$PATH:/run/busybox"',
        ]
        (exchange / "main").write_text("\n".join([*preamble, script, ""]))
        (exchange / "checkout").write_text(str(CHECKOUT))
        boot = f"console={architecture.console} {KERNEL_ARGUMENTS} {self.kernel_arguments}"
        return [
            f"qemu-system-{architecture.name}",
            *("-M", architecture.board, *self.processor()),
            *("-smp", str(self.cpus), "-m", str(self.memory_mb)),
            *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
            *("-chardev", f"stdio,id=console,signal={'off' if interactive else 'on'}"),
            *("-serial", "chardev:console", "-append", boot),
            *("-kernel", str(files / "vmlinuz"), "-initrd", str(initramfs(self.kernel))),
            *share("root", self.root(), writable=False),
            *share("modules", files / "lib/modules", writable=False),
            *share("exchange", exchange, writable=True),
            *share("checkout", CHECKOUT, writable=True),
        ]

    def run(self, script: str, *, interactive: bool, timeout: float | None) -> int:
        """Boots, runs `script` on this terminal, and returns its exit status."""
        with tempfile.TemporaryDirectory(prefix="wick-guest-") as exchange:
            command = self.command(Path(exchange), script, interactive=interactive)
            stdin = None if interactive else subprocess.DEVNULL
            subprocess.run(command, stdin=stdin, timeout=timeout)
            status = Path(exchange, "status")
            if not status.exists():
                raise SetupError(f"{self.kernel.name} stopped before the command ended")
            return int(status.read_text())


def share(tag: str, folder: Path, *, writable: bool) -> list[str]:
    path = str(folder).replace(",", ",,")
    options = f"local,mount_tag={tag},security_model=none,multidevs=remap,path={path}"
    return ["-virtfs", options if writable else f"{options},readonly=on"]


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str


class Guest:
    """A running machine. What it writes to /exchange appears in `exchange`, and the reverse."""

    def __init__(self, machine: Machine) -> None:
        self.kernel = machine.kernel
        self.exchange = Path(tempfile.mkdtemp(prefix="wick-guest-"))
        self._jobs = 0
        self._console = b""
        command = machine.command(self.exchange, JOB_SERVER)
        self._qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._wait_for("boot", timeout=900)

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        shutil.rmtree(self.exchange, ignore_errors=True)

    def _wait_for(self, job: str, timeout: float) -> int:
        assert self._qemu.stdout
        console, marker = self._qemu.stdout.fileno(), f"finished {job} ".encode()
        deadline = time.monotonic() + timeout
        while b"\n" not in (rest := self._console.partition(marker)[2]):
            ready = select.select([console], [], [], max(0, deadline - time.monotonic()))[0]
            more = os.read(console, 65536) if ready else b""
            if not more:
                self.stop()
                why = "stopped" if ready else f"did not answer in {timeout:.0f} s"
                said = self._console[-4000:].decode(errors="replace")
                raise SetupError(f"{self.kernel.name} {why}. Its console:\n{said}")
            self._console += more
        return int(rest.split()[0])

    def run(self, script: str, *, check: bool = True, timeout: float = 900) -> Result:
        """Runs `script` with `sh -e`, as root. What it starts in the background lives on."""
        assert self._qemu.stdin
        if self._qemu.poll() is not None:
            raise SetupError(f"{self.kernel.name} has stopped")
        self._jobs += 1
        job = self.exchange / str(self._jobs)
        job.with_suffix(".sh").write_text(script + "\n")
        os.write(self._qemu.stdin.fileno(), f"{job.name}\n".encode())
        status = self._wait_for(job.name, timeout)
        out, err = (job.with_suffix(end).read_text(errors="replace") for end in (".out", ".err"))
        assert status == 0 or not check, f"status {status} from: {script}\n{out}{err}"
        return Result(status, out, err)
