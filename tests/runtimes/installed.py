"""Finds a runtime's program, and gets it from conda-forge if it is not there yet."""

import fcntl
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .versions import VERSIONS, Version

CACHE = Path(os.environ.get("RUNTIMES_CACHE") or Path.home() / ".cache" / "wick-runtimes")


class NotInstalled(Exception):
    pass


@dataclass(frozen=True)
class Runtime:
    """An installed version. In a command it stands for its program."""

    name: str
    program: Path

    def __str__(self) -> str:
        return str(self.program)

    def __fspath__(self) -> str:
        return str(self.program)

    @property
    def prefix(self) -> Path:
        """The folder that holds bin, lib and include."""
        return self.program.resolve().parents[1]

    @property
    def is_system(self) -> bool:
        return self.name.endswith("-system")

    @property
    def version(self) -> tuple[int, ...]:
        """As the program itself states it: (3, 1, 2)."""
        said = subprocess.run([self.program, "--version"], capture_output=True, text=True)
        found = re.search(r"\d+(\.\d+)*", said.stdout)
        assert found, f"{self.program} --version: {said.stdout}{said.stderr}"
        return tuple(map(int, found.group().split(".")))


def choose(words: list[str]) -> list[Version]:
    """The versions that the words name: "all", "system", "ruby" or "ruby-3.4"."""
    chosen: set[Version] = set()
    for word in words:
        named = {each for each in VERSIONS if word in ("all", each.name, *each.name.split("-", 1))}
        if not named:
            known = " ".join(each.name for each in VERSIONS)
            raise NotInstalled(f"there is no runtime called {word}; there are: {known}")
        chosen |= named
    return [each for each in VERSIONS if each in chosen]


def create(prefix: Path, packages: list[str]) -> None:
    if not shutil.which("micromamba"):
        raise NotInstalled(
            f"{prefix.name} comes from conda-forge, and micromamba is not on PATH. Install "
            "micromamba, or test only the distribution's runtimes with `make test`."
        )
    shutil.rmtree(prefix, ignore_errors=True)
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--override-channels", "--channel", "conda-forge", *packages]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise NotInstalled(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")


def install(version: Version) -> Runtime:
    prefix = CACHE / version.name
    if version.packages:
        CACHE.mkdir(parents=True, exist_ok=True)
        # Written last, so that an interrupted installation or a changed row starts again.
        stamp = prefix / "installed"
        with (CACHE / f"{version.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not stamp.exists() or stamp.read_text() != version.packages:
                create(prefix, version.packages.split())
                stamp.write_text(version.packages)
    program = prefix / version.program
    if not program.exists():
        raise NotInstalled(f"{program} is missing; `tools/packages install test` may bring it")
    return Runtime(version.name, program)
