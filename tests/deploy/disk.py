"""A Debian disk that boots under systemd. It is kept in the cache."""

import platform
import shutil
from pathlib import Path

from debian import CACHE, KEYRING, cached, mirrors, output_of
from images import digest

BASE_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "kmod", "apparmor"),
    *("containerd", "runc", "containernetworking-plugins"),
)
PRIVATE_MOUNTS = ("unshare", "--mount", "--propagation", "private")


def suite() -> str:
    """The package is built here, so it fits this machine's release, or else a newer one."""
    system = platform.freedesktop_os_release()
    return system["VERSION_CODENAME"] if system["ID"] == "debian" else "trixie"


def base_tree() -> Path:
    def make(folder: Path) -> None:
        output_of(
            *(*PRIVATE_MOUNTS, "mmdebstrap", "--mode=root", "--variant=apt"),
            *(f"--keyring={KEYRING}", f"--include={','.join(BASE_PACKAGES)}"),
            *(suite(), folder / "root", mirrors()[0]),
        )

    return cached(f"debian-{suite()}-{digest(*BASE_PACKAGES)}", make) / "root"


def disk_image(depends: str) -> Path:
    """Debian with no more than `depends` added: emulated, apt would take minutes over that."""
    base = base_tree()

    def make(folder: Path) -> None:
        root = folder / "root"
        output_of("cp", "-a", base, root)
        apt = ("chroot", root, "apt-get", "-y", "-o", "DPkg::Options::=--force-unsafe-io")
        output_of(*apt, "update")
        output_of(*apt, "satisfy", "--no-install-recommends", depends)
        (root / "etc/hostname").write_text("guest\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost guest\n")
        (root / "etc/resolv.conf").write_text("")
        output_of("mke2fs", "-q", "-t", "ext4", "-d", root, folder / "disk", "4G")
        shutil.rmtree(root)

    return cached(f"disk-{digest(str(base.relative_to(CACHE)), depends)}", make) / "disk"
