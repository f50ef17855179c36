"""Real containers and cgroups of the tests' own."""

import contextlib
import json
import os
import shutil
import uuid
from pathlib import Path

from harness import run, wait_until


def cgroup_mounts():
    """Each hierarchy's mount point, by its filesystem's type."""
    lines = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [(kind, Path(path)) for _, path, kind, *_ in lines if kind in ("cgroup", "cgroup2")]


@contextlib.contextmanager
def new_cgroup(parent, name=None):
    folder = parent / (name or f"wick-test-{uuid.uuid4().hex[:8]}")
    folder.mkdir()
    try:
        yield folder
    finally:
        for pid in (folder / "cgroup.procs").read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), 9)
        wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup to empty")
        folder.rmdir()


def in_cgroup(folder):
    """Words that run the command after them inside a cgroup."""
    return ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]


def make_bundle(folder, programs, script):
    """A runc bundle whose root holds `programs` (path inside: file), a shell and their libraries."""
    root = folder / "rootfs"
    files = {"/bin/sh": Path("/bin/sh"), **programs}
    for program in list(files.values()):
        libraries = [word for word in run("ldd", program).stdout.split() if word.startswith("/")]
        files.update({library: Path(library) for library in libraries})
    for inside, source in files.items():
        target = root / inside.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    name = f"wick-test-{uuid.uuid4().hex[:8]}"
    assert run("runc", "spec", cwd=folder).returncode == 0
    spec = json.loads((folder / "config.json").read_text())
    spec["process"].update(terminal=False, args=["/bin/sh", "-c", script])
    spec["linux"]["cgroupsPath"] = name
    (folder / "config.json").write_text(json.dumps(spec))
    return ["runc", "--root", folder / "state", "run", "--bundle", folder, name]
