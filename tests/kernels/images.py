"""What a guest boots from: a kernel, an initramfs and a root. All are kept in the cache."""

import hashlib
import lzma
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from debian import Archive, cached, output_of
from machines import Architecture, Kernel

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
SYSROOT_SUITE = "trixie"
# Beside the libraries that wick is built against.
SYSROOT_PACKAGES = (
    *("libgcc-14-dev", "libstdc++-14-dev", "libcmocka-dev"),
    *("bash", "busybox-static", "coreutils", "dash", "kmod", "mount", "util-linux"),
)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def kernel_files(kernel: Kernel) -> Path:
    """A folder with `vmlinuz` and `lib/modules`."""

    def make(folder: Path) -> None:
        archive = Archive(folder / "apt", kernel.suite, kernel.architecture.debian)
        # Recent kernels come in several packages, all of which carry the release in their name.
        packages = archive.dependencies(f"linux-image-{kernel.architecture.debian}")
        image = next(name for name in packages if name.startswith("linux-image-"))
        release = image.removeprefix("linux-image-")
        parts = [name for name in archive.dependencies(image) if release in name]
        archive.unpack([image, *parts], folder, with_dependencies=False)
        shutil.rmtree(archive.folder)
        found = [*folder.glob("boot/vmlinuz-*"), *folder.glob("lib/modules/*/vmlinuz")]
        shutil.copy(found[0], folder / "vmlinuz")
        output_of("depmod", "-b", folder, release)

    return cached(f"linux-{kernel.name}", make)


def busybox(architecture: Architecture) -> Path:
    def make(folder: Path) -> None:
        archive = Archive(folder / "apt", SYSROOT_SUITE, architecture.debian)
        archive.unpack(["busybox-static"], folder, with_dependencies=False)
        shutil.rmtree(archive.folder)

    return cached(f"busybox-{architecture.debian}", make) / "bin/busybox"


def initramfs(
    kernel: Kernel, init: Path = HERE / "init", modules: Iterable[str] = BOOT_MODULES
) -> Path:
    files = kernel_files(kernel)
    release = next((files / "lib/modules").iterdir()).name

    def make(folder: Path) -> None:
        tree = folder / "tree"
        (tree / "modules").mkdir(parents=True)
        shutil.copy(init, tree)
        shutil.copy(busybox(kernel.architecture), tree)
        query = ("modprobe", "-C", "/dev/null", "-d", files, "-S", release, "--show-depends", "-a")
        needed = re.findall(r"^insmod (\S+)", output_of(*query, *modules), re.MULTILINE)
        for order, module in enumerate(map(Path, dict.fromkeys(needed))):
            data = module.read_bytes()
            plain = lzma.decompress(data) if module.suffix == ".xz" else data
            (tree / "modules" / f"{order:02}.ko").write_bytes(plain)
        output_of("sh", "-c", 'cd "$0" && find . | cpio -o -H newc >../initramfs', tree)
        shutil.rmtree(tree)

    version = digest(release, init.read_text(), *modules)
    return cached(f"initramfs-{kernel.name}-{version}", make) / "initramfs"


def build_libraries() -> list[str]:
    text = (CHECKOUT / "tools/packages.txt").read_text()
    return re.findall(r"^([a-z][^\s|]+)\S* +header=", text, re.MULTILINE)


def make_links_relative(root: Path) -> None:
    """A cross linker would follow an absolute link out of the sysroot."""
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)


def sysroot(architecture: Architecture, more_packages: Iterable[str] = ()) -> Path:
    """A small Debian to cross-build against, which is also the root of foreign guests."""
    packages = sorted({*build_libraries(), *SYSROOT_PACKAGES, *more_packages})

    def make(folder: Path) -> None:
        archive = Archive(folder / "apt", SYSROOT_SUITE, architecture.debian)
        archive.unpack(packages, folder, with_dependencies=True)
        shutil.rmtree(archive.folder)
        make_links_relative(folder)
        (folder / "etc/passwd").write_text("root:x:0:0::/root:\nnobody:x:65534:65534::/:\n")
        (folder / "etc/group").write_text("root:x:0:\nnogroup:x:65534:\n")

    return cached(f"sysroot-{architecture.debian}-{digest(SYSROOT_SUITE, *packages)}", make)
