"""Processes, binaries and containers that come and go, on about a quarter of a core."""

import ctypes
import itertools
import os
import struct
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from containers import make_bundle
from harness import WORKLOADS

PLACEHOLDER = "work_00000000"
IN_UNMOUNT = 0x2000
# Compiles new functions for as long as it lives. Their long names soon fill the agent's cache.
PYTHON_CHURN = """
import os, time
for number in range(100):
    name = f"f_{os.getpid()}_{number}_" + "x" * 900
    source = f"def {name}():\\n for _ in range(400000): pass\\n{name}()"
    exec(compile(source, name + ".py", "exec"), {})
    time.sleep(0.1)
"""


def run(*command: object) -> None:
    words = [str(word) for word in command]
    subprocess.run(words, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


class Filesystems:
    """An unmount succeeds while a copy of the mount is in use; inotify tells of the true end."""

    def __init__(self) -> None:
        self.libc = ctypes.CDLL(None)
        self.events = self.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.lock = threading.Lock()
        self.unmounted_at: dict[int, float] = {}

    def mount(self, folder: Path) -> None:
        folder.mkdir()
        run("mount", "-t", "tmpfs", "tmpfs", folder)

    def unmount(self, folder: Path) -> None:
        with self.lock:
            watch = self.libc.inotify_add_watch(self.events, bytes(folder), IN_UNMOUNT)
            assert watch > 0, "cannot watch a filesystem"
            self.unmounted_at[watch] = time.monotonic()
            run("umount", "--lazy", folder)
        folder.rmdir()

    def held(self, longer_than: float) -> int:
        with self.lock:
            try:
                events = os.read(self.events, 1 << 20)
            except BlockingIOError:
                events = b""
            for watch, *_ in struct.iter_unpack("iIII", events):
                self.unmounted_at.pop(watch, None)
            return sum(time.monotonic() - at >= longer_than for at in self.unmounted_at.values())


class Churn:
    def __init__(self, folder: Path, cgroup_tree: str) -> None:
        self.folder, self.cgroup_tree = folder, cgroup_tree
        self.filesystems = Filesystems()
        self.done: Counter[str] = Counter()
        self.failures: list[str] = []
        self.numbers = itertools.count(1)
        self.stopping = threading.Event()
        template = folder / "template"
        run("gcc", "-O2", "-g", f"-DWORK={PLACEHOLDER}", "-o", template, WORKLOADS / "named_work.c")
        self.template = template.read_bytes()
        self.threads = [
            threading.Thread(target=self.repeat, args=job, daemon=True)
            for job in [
                (self.short_lives, 0.5),
                (self.brief_binary, 0.5),
                (self.hot_binary, 4),
                (self.container, 2),
                (self.interpreter, 1),
            ]
        ]

    def start(self) -> None:
        for thread in self.threads:
            thread.start()

    def stop(self) -> None:
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def repeat(self, job: Callable[[], None], rest: float) -> None:
        while not self.stopping.wait(rest):
            try:
                job()
            except (OSError, subprocess.CalledProcessError) as error:
                self.failures.append(f"{job.__name__}: {error}")

    def new_binary(self) -> Path:
        """A program that has never been seen: its content, name and function are all new."""
        name = f"work_{next(self.numbers):08}"
        path = self.folder / name
        # A file that one thread has open for writing cannot be run by another's child.
        content = self.template.replace(PLACEHOLDER.encode(), name.encode())
        subprocess.run(["install", "/dev/stdin", path], input=content, check=True)
        self.done["binaries"] += 1
        return path

    def run_new_binary(self, seconds: float) -> None:
        program = self.new_binary()
        run(program, seconds)
        program.unlink()

    def short_lives(self) -> None:
        run("sh", "-c", "for _ in 1 2 3 4 5; do ls /usr | sort | wc -l; done")
        self.done["short processes"] += 16

    def brief_binary(self) -> None:
        self.run_new_binary(0.03)

    def hot_binary(self) -> None:
        """Lives long enough for its tables to go into the kernel."""
        self.run_new_binary(0.4)

    def container(self) -> None:
        program = self.new_binary()
        bundle = program.with_suffix(".bundle")
        self.filesystems.mount(bundle)
        cgroup = f"{self.cgroup_tree}/docker-{os.urandom(32).hex()}.scope"
        run(*make_bundle(bundle, {"/bin/server": program}, "/bin/server 0.15", cgroup))
        self.filesystems.unmount(bundle)
        program.unlink()
        self.done["containers"] += 1

    def interpreter(self) -> None:
        run(sys.executable, "-c", PYTHON_CHURN)
        self.done["interpreters"] += 1
