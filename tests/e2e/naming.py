"""Drives agent/binary through tests/symbols/symbolize.c, with no profiling."""

import contextlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import ROOT, TIMEOUT, read_each, tell, wait_until

sys.path.append(str(ROOT / "tests" / "symbols"))
import symbolizers as tools

LAYERS = tools.PROGRAMS / "layers.c"
IS_X86 = platform.machine() == "x86_64"
sh = tools.output_of


def compile_layers(output, *flags, compiler="gcc"):
    output.parent.mkdir(parents=True, exist_ok=True)
    sh(compiler, "-O2", "-g", *flags, "-o", output, LAYERS)
    return output


def build_id(binary):
    return re.search(r"Build ID: (\w+)", sh("readelf", "-n", binary)).group(1)


def split_off_debug_file(binary, debug_file, link=False):
    """Strips `binary`, and returns the addresses of its static function."""
    code = tools.symbol_table(binary)
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    sh("objcopy", "--only-keep-debug", binary, debug_file)
    sh("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), binary)
    return list(next(span for name, span in code.items() if name.startswith("hidden_work")))


def forge(debug_file, output):
    """The same debug file under the same build id, with the static function renamed."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(debug_file.read_bytes().replace(b"hidden_work", b"forged_name"))


def names_in(chains):
    return {frame.name for chain in chains for frame in chain}


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def has_ended(folder):
    """Of the process whose /proc folder this is."""
    return all(re.search(r"State:\t[XZ]", text) for text in read_each([folder / "status"]))


def stop(folder):
    """False if the process was already on its way out, and so has ended instead."""
    os.kill(int(folder.name), signal.SIGSTOP)
    wait_until(
        lambda: "State:\tT" in (folder / "status").read_text() or has_ended(folder), "a stop"
    )
    return not has_ended(folder)


def catch_indexer(process, file=None):
    """Stops the process's indexer (of `file`) inside its sandbox, and returns its /proc folder."""

    def confined():
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        for listing in read_each(task / "children" for task in tasks):
            for pid in listing.split():
                child = Path(f"/proc/{pid}")
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    held = map(os.readlink, (child / "fd").iterdir())
                    is_confined = "Seccomp:\t2" in (child / "status").read_text()
                    if is_confined and (not file or file in held) and stop(child):
                        return child
        return None

    return wait_until(confined, "the indexer")


class Answer(list):
    """A chain for each address, with what was logged."""

    def __init__(self, binary, addresses, *flags, prefix=()):
        command = [*prefix, tools.SYMBOLIZE, "--all-fields", "--log-level=debug", *flags, binary]
        result = subprocess.run(
            [str(word) for word in command],
            input=tools.as_lines(addresses),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
        )
        assert result.returncode == 0, result.stderr
        super().__init__(tools.parse_wick(result.stdout))
        assert len(self) == len(addresses)
        self.log = result.stderr
        self.names = names_in(self)
        self.warnings = re.findall(r"warning: (.*)", self.log)
        self.starts = [int(block.rsplit("\t", 1)[1]) for block in result.stdout.split("\n\n")[:-1]]
        self.own_kib, self.child_kib = map(int, re.findall(r"(\d+) KiB", self.log)[-2:])


class Session:
    """One library that is asked again and again, as by an agent from window to window."""

    def __init__(self, spawn, folder, binary, *flags):
        self.log_path = folder / "session.log"
        command = [tools.SYMBOLIZE, "--all-fields", "--log-level=debug", "--window=1", *flags]
        with self.log_path.open("w") as log:
            self.process = spawn(
                *command, binary, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )

    def ask(self, address):
        tell(self.process, hex(address))
        lines = []
        while (line := self.process.stdout.readline()) != "\n":
            assert line, self.log
            lines.append(line)
        return tools.parse_wick("".join(lines) + "\n")[0]

    @property
    def log(self):
        return self.log_path.read_text()
