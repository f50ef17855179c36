"""Real containers and cgroups of the tests' own."""

import contextlib
import errno
import json
import os
import shutil
import uuid
from pathlib import Path

from harness import run, wait_until

PER_PROCESS = {"comm", "thread", "pid"}


def cgroup_mounts():
    """Each hierarchy's mount point, by its filesystem's type."""
    lines = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [(kind, Path(path)) for _, path, kind, *_ in lines if kind in ("cgroup", "cgroup2")]


def remove_cgroup(folder):
    """A process keeps its cgroup busy for a moment after it has left `cgroup.procs`."""

    def is_removed():
        try:
            os.rmdir(folder)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            return False
        return True

    wait_until(is_removed, f"{folder} to empty")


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
        remove_cgroup(folder)


@contextlib.contextmanager
def cgroup_tree():
    """A name for cgroups that runc makes. It leaves their parents behind, in every hierarchy."""
    name = f"wick-test-{uuid.uuid4().hex[:8]}"
    try:
        yield name
    finally:
        lines = Path("/proc/self/cgroup").read_text().splitlines()
        own = {Path(line.split(":", 2)[2].lstrip("/")) for line in lines}
        places = {place for path in own for place in (path, *path.parents)}
        for top in {mount / place / name for _, mount in cgroup_mounts() for place in places}:
            for folder, _, _ in os.walk(top, topdown=False):
                remove_cgroup(folder)


def labelling_hierarchy():
    """The hierarchy whose paths wick takes labels from."""
    mounts = cgroup_mounts()
    return next((path for _, path in mounts if path.name == "pids"), mounts[0][1])


def in_cgroup(folder):
    """Words that run the command after them inside a cgroup."""
    return ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]


def make_bundle(folder, programs, script, cgroup=None, annotations=None):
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
    spec["linux"]["cgroupsPath"] = cgroup or name
    spec["annotations"] = annotations or {}
    (folder / "config.json").write_text(json.dumps(spec))
    return ["runc", "--root", folder / "state", "run", "--bundle", folder, name]


def labels_under(profile, function):
    """The one set of labels that the workload of a function has."""
    samples = profile.under(function)
    assert samples.total > 50, profile.log
    [labels] = {frozenset(i for i in s.labels.items() if i[0] not in PER_PROCESS) for s in samples}
    return dict(labels)
