"""A guest that boots a Debian disk, on a network that it shares only with this process."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from debian import output_of
from images import initramfs, kernel_files
from qemu import KERNEL_ARGUMENTS, Machine, share

HOST_ADDRESS, GUEST_ADDRESS = "192.0.2.1", "192.0.2.2"
POD_NETWORK = "198.51.100.0/24"
# The first of the cluster's service addresses. The host has it, so the guest needs no kube-proxy.
API_ADDRESS = "203.0.113.1"
MODULES = ("virtio_pci", "virtio_blk", "virtio_net", "9pnet_virtio", "9p", "crc32c_generic", "ext4")
CLONE_NEWNET = 0x40000000


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Moves this thread, and so all that it starts, into a network namespace with one tap."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:
        if libc.unshare(CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        try:
            for command in (
                "link set lo up",
                "tuntap add guest mode tap",
                f"address add {HOST_ADDRESS}/24 dev guest",
                f"address add {API_ADDRESS}/32 dev guest",
                "link set guest up",
                f"route add {POD_NETWORK} via {GUEST_ADDRESS}",
            ):
                output_of("ip", *command.split())
            yield
        finally:
            libc.setns(outside.fileno(), CLONE_NEWNET)


@dataclass
class DiskMachine(Machine):
    disk: Path = Path()

    def fetch(self) -> Path:
        """The initramfs. The first call may download, so make it outside the private network."""
        return initramfs(self.kernel, Path(__file__).with_name("init"), MODULES)

    def command(self, exchange: Path, script: str, *, interactive: bool = False) -> list[str]:
        architecture, files = self.kernel.architecture, kernel_files(self.kernel)
        (exchange / "main").write_text(f"stty -echo -opost\n{script}\n")
        boot = [
            f"console={architecture.console} {KERNEL_ARGUMENTS}",
            f"wick_address={GUEST_ADDRESS}/24 wick_gateway={HOST_ADDRESS}",
            "systemd.unit=jobs.service systemd.mask=getty.target systemd.show_status=no",
            "systemd.default_timeout_start_sec=600 no_timer_check",
            # On a busy host, emulated CPUs spend their time waiting for each other.
            "maxcpus=1",
        ]
        disk = str(self.disk).replace(",", ",,")
        return [
            f"qemu-system-{architecture.name}",
            *("-M", architecture.board, *self.processor()),
            *("-smp", str(self.cpus), "-m", str(self.memory_mb)),
            *("-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"),
            *("-kernel", str(files / "vmlinuz"), "-initrd", str(self.fetch())),
            *("-append", " ".join(boot)),
            *("-drive", f"file={disk},format=raw,if=virtio,snapshot=on"),
            *("-netdev", "tap,id=net,ifname=guest,script=no,downscript=no"),
            *("-device", "virtio-net-pci,netdev=net,romfile="),
            *share("modules", files / "lib/modules", writable=False),
            *share("exchange", exchange, writable=True),
        ]
