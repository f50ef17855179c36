"""Runs wick and the programs that it profiles."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from pprof import Profile

ROOT = Path(__file__).resolve().parents[2]
WICK = os.environ.get("WICK", str(ROOT / "build" / "wick"))
WORKLOADS = ROOT / "tests" / "workloads"
OWN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Holds the stacks of a burst, or deep ones, even if wick gets no CPU meanwhile.
ROOMY = ["--buffer-size", "256MiB"]
TIMEOUT = 180


def run(*command, **options):
    options = {"capture_output": True, "text": True, "errors": "replace", **options}
    return subprocess.run([str(word) for word in command], timeout=TIMEOUT, **options)


def wait_until(condition, what, timeout=60):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def cpu_seconds(pid):
    """What the scheduler has charged a process, also for threads that have ended."""
    # The clock that clock_getcpuclockid() would give.
    return time.clock_gettime(~pid << 3 | 2)


def stolen_seconds():
    """How long the hypervisor has kept this machine's CPUs from running."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def read_each(paths):
    """The texts of files in /proc, less those whose thread or descriptor has gone meanwhile."""
    texts = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            texts.append(path.read_text())
    return texts


def all_shown(reader, terminal):
    """What has been written to a pty, whose ends this closes. One read may give only a part."""
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(reader, 1 << 16):
            shown += more
    os.close(reader)
    return shown.decode()


def burn(pid, seconds):
    """Waits until a process has used that much more CPU time."""
    goal = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= goal, f"process {pid} to run for {seconds}s")


def tell(process, line=""):
    print(line, file=process.stdin, flush=True)


def line_marked(path, mark):
    """The number of the one line that ends in a comment with these words."""
    lines = path.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith((f"# {mark}", f"// {mark}")))
    return number


class Recording:
    """A `wick record` that has started sampling."""

    def __init__(self, process, output, log):
        self.process, self.output, self.log = process, output, log
        self.pid, self.stolen_before = process.pid, stolen_seconds()
        wait_until(lambda: "sampling at" in log.read_text() or process.poll() is not None, "wick")

    def wait_for_log(self, pattern):
        def has_said_it():
            is_running, log = self.process.poll() is None, self.log.read_text()
            found = re.search(pattern, log)
            assert found or is_running, log
            return found

        wait_until(has_said_it, f"a log line like {pattern}")

    def wait(self, status=0):
        """The profile, with wick's messages as `log` and the command's output as `stdout`."""
        stdout, _ = self.process.communicate(timeout=TIMEOUT)
        assert self.process.returncode == status, self.log.read_text()
        profile = Profile.read(self.output)
        profile.path, profile.log, profile.stdout = self.output, self.log.read_text(), stdout
        profile.stolen = stolen_seconds() - self.stolen_before
        return profile

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()
