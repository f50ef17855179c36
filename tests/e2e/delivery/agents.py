"""Starts `wick agent` on a workload, and reads its log, its metrics and its files."""

import http.client
import os
import re
import signal
import subprocess
from collections import Counter, defaultdict

from harness import WICK, wait_until
from stored_history import read_slices


def by_window(profiles):
    """Joins the parts of each window, which start a millisecond apart."""
    windows, start, previous = defaultdict(Counter), None, None
    for profile in sorted(profiles, key=lambda profile: profile.time_ns):
        if previous is None or profile.time_ns - previous not in (0, 10**6):
            start = profile.time_ns
        previous = profile.time_ns
        windows[start] += profile.stacks
    return dict(windows)


class Agent:
    def __init__(self, flags, folder, env=None, wrapper=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir, self.log_path = folder / "data", folder / "log"
        own = ["--data-dir", self.data_dir, "--listen", "127.0.0.1:0"]
        self.command = [str(word) for word in [*wrapper, WICK, "agent", *own, *flags]]
        self.env = {**os.environ, **(env or {})}
        self.process = None

    def launch(self):
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.env)
        return self

    def start(self):
        self.port = int(self.launch().wait_for_log(r"listening on http://127.0.0.1:(\d+)")[1])
        return self

    def refusal(self):
        """The exit status and the message of an agent that does not start."""
        status = self.launch().process.wait(60)
        assert len(self.log.splitlines()) == 1, self.log
        return status, self.log

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(60) == (-number if number == signal.SIGKILL else 0), self.log

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            print(re.sub(r".* samples in .*\n", "", self.log))

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_log(self, pattern):
        def look():
            running = self.process.poll() is None
            found = re.search(pattern, self.log)
            assert found or running, self.log
            return found

        return wait_until(look, f"a log line like {pattern}")

    def get(self, path, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(method, path)
        response = connection.getresponse()
        answer = response.status, response.read().decode()
        connection.close()
        return answer

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        values = [
            float(value)
            for found, value in re.findall(
                rf"^{name}({{.*}})? (\S+)$", self.get("/metrics")[1], re.M
            )
            if all(f'{key}="{wanted}"' in found for key, wanted in labels.items())
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def wait_for_metric(self, at_least, name, **labels):
        wait_until(lambda: self.metric(name, **labels) >= at_least, f"{name} {labels}")

    def wait_for_windows(self, count):
        self.wait_for_metric(self.metric("wick_windows_total") + count, "wick_windows_total")

    def pause_workload(self, process):
        """Returns once the windows that have its samples are delivered, which may be held a while."""
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)
        before = len(self.log)
        wait_until(
            lambda: self.log[before:].count("no samples in") >= 2,
            "windows with no samples",
        )

    def wait_for_empty_spool(self, timeout=60):
        wait_until(lambda: not self.spooled(), "the spool to empty", timeout)

    def spooled(self):
        return sorted(self.data_dir.glob("spool/*/*"))

    def kept(self):
        """The history's windows that have samples."""
        return [window for window in read_slices(self.data_dir) if window.stacks]

    def kept_windows(self):
        """The stacks of each window, as the agent counted them."""
        windows = defaultdict(Counter)
        for window in self.kept():
            windows[window.start_ns] += window.stacks
        assert windows
        return dict(windows)

    def logged_samples(self):
        lines = re.findall(r"(\d+) samples in .* (\d+) lost", self.log)
        return sum(int(taken) - int(lost) for taken, lost in lines)
