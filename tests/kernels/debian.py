"""Fetches and unpacks Debian packages of any release and architecture, without installing them."""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick-guests"


class SetupError(Exception):
    """A guest cannot be made or started. The text says why."""


def output_of(*command: str | Path) -> str:
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    environment = {**os.environ, "PATH": path, "LC_ALL": "C"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SetupError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def cached(name: str, make: Callable[[Path], None]) -> Path:
    """The cache's folder of that name, which `make` fills once, even among parallel runs."""
    folder, partial = CACHE / name, CACHE / f"{name}.partial"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial)
            partial.rename(folder)
    return folder


def mirrors() -> list[str]:
    """Those in DEBIAN_MIRRORS, then those that this machine's apt uses."""
    found = os.environ.get("DEBIAN_MIRRORS", "").split()
    targets = ("apt-get", "indextargets", "--format", "$(REPO_URI)")
    system = platform.freedesktop_os_release()
    found += output_of(*targets, "Origin: Debian", "Label: Debian").split()
    if not found and system["ID"] == "debian":
        # The origin is unknown until the package lists have been fetched.
        release = f"Release: {system.get('VERSION_CODENAME')}"
        found += output_of(*targets, "--no-release-info", release).split()
    if not found:
        raise SetupError(
            "The guests are made of Debian packages, and apt knows no Debian mirror here. "
            "Set DEBIAN_MIRRORS to the address of one."
        )
    return list(dict.fromkeys(found))


class Archive:
    """One release for one architecture, with an apt state of its own under `folder`."""

    def __init__(self, folder: Path, suite: str, architecture: str) -> None:
        self.folder = folder
        for name in ("lists/partial", "archives/partial", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Default-Release": "",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
            "Dir::Cache": folder,
            "Dir::Etc::Preferences": folder / "status",
            "Dir::Etc::PreferencesParts": folder / "empty",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "empty",
            "Dir::State::Lists": folder / "lists",
            "Dir::State::status": folder / "status",
        }
        # The system's proxy settings stay in force, but its hooks are for its own state.
        hooks = ("APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
        lines = [f"#clear {name};" for name in (*hooks, "APT::Architectures")]
        lines += [f'{name} "{value}";' for name, value in settings.items()]
        (folder / "apt.conf").write_text("\n".join(lines) + "\n")
        self._update(suite)

    def _apt(self, program: str, *arguments: str) -> str:
        archives = self.folder / "archives"
        return output_of("env", "-C", archives, program, "-c", "../apt.conf", *arguments)

    def _update(self, suite: str) -> None:
        failures = ""
        for mirror in mirrors():
            source = f"deb [signed-by={KEYRING}] {mirror} {suite} main\n"
            (self.folder / "sources.list").write_text(source)
            try:
                self._apt("apt-get", "update", "--error-on=any")
                return
            except SetupError as error:
                failures += str(error)
        raise SetupError(f"{failures}Set DEBIAN_MIRRORS to a mirror that still has {suite}.")

    def dependencies(self, package: str) -> list[str]:
        text = self._apt("apt-cache", "depends", "--important", package)
        return re.findall(r"Depends: ([a-z]\S+)", text)

    def unpack(self, packages: Iterable[str], root: Path, *, with_dependencies: bool) -> None:
        how = ("install", "--download-only", "-y") if with_dependencies else ("download",)
        self._apt("apt-get", *how, *packages)
        for name in ("bin", "lib", "lib64", "sbin"):
            (root / "usr" / name).mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(f"usr/{name}")
        script = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
        for package in (self.folder / "archives").glob("*.deb"):
            output_of("bash", "-o", "pipefail", "-c", script, package, root)
            package.unlink()
