"""Builds of Node.js that are renamed, stripped, newer or configured otherwise."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, burn, run

from .nodes import MODULE

SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
SHT_DYNSYM = 11


class Copy:
    """Node.js, with a copy of the file that holds V8: the program, or its library."""

    def __init__(self, node, folder):
        library = re.search(r"libnode\S* => (\S+)", run("ldd", node).stdout)
        self.file = folder / (Path(library[1]).name if library else "server")
        shutil.copy(library[1] if library else node, self.file)
        self.program = node if library else self.file
        self.environment = {**os.environ, "LD_PRELOAD": str(self.file) if library else ""}
        if library:
            self.environment["LD_LIBRARY_PATH"] = str(Path(library[1]).parent)

    def misstate(self, symbol, like):
        """Gives a symbol another's value, in a table that tools read and the loader does not."""
        data = bytearray(self.file.read_bytes())
        (start,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
        sections = [list(SECTION.unpack_from(data, start + 64 * i)) for i in range(count)]
        number, section = next((i, s) for i, s in enumerate(sections) if s[1] == SHT_DYNSYM)
        names = sections[section[6]][4]
        symbols = [list(s) for s in SYMBOL.iter_unpack(data[section[4] : section[4] + section[5]])]
        by_name = {data[names + s[0] : data.index(0, names + s[0])].decode(): s for s in symbols}
        by_name[symbol][4] = by_name[like][4]
        section[4] = len(data)
        SECTION.pack_into(data, start + 64 * number, *section)
        self.file.write_bytes(data + b"".join(SYMBOL.pack(*each) for each in symbols))


@pytest.fixture
def profile_of(spawn, start_record):
    def take(copy, *flags, processes=1):
        command = [copy.program, WORKLOADS / "node" / "chain.js"]
        options = {"stdout": subprocess.PIPE, "env": copy.environment}
        started = [spawn(*command, **options) for _ in range(processes)]
        assert all(process.stdout.readline() == "warm\n" for process in started)
        pids = ",".join(str(each.pid) for each in started)
        recording = start_record(*flags, "-p", pids, frequency=199)
        for process in started:
            burn(process.pid, 1.5 / processes)
        return recording.stop()

    return take


def test_a_renamed_and_stripped_build(node, profile_of, tmp_path):
    copy = Copy(node, tmp_path)
    assert run("strip", copy.file).returncode == 0
    chain = ["burn", "work", "outer", "middle", "leaf"]
    # A cache of its own, or the build id would lead to the index of the file that has symbols.
    # A walk in user space needs the exact start of the built-in code, to find V8's copy of it.
    for where in [[], ["--table-memory", "0"]]:
        profile = profile_of(copy, "--cache-dir", tmp_path / "cache", *where)
        assert profile.share(lambda sample: sample.user[-5:] == chain) > 0.9, profile.describe()
        assert profile.whole_share > 0.95, profile.describe_cut()
        assert "native frames" not in profile.log


@pytest.mark.parametrize(
    "symbol, like, notice",
    [
        ("_ZN2v88internal7Version6major_E", "v8dbg_SmiShiftSize", r"V8 31\.\d+, and wick reads"),
        ("v8dbg_TaggedSize", "v8dbg_SeqStringTag", "without its constants"),
        ("v8dbg_TaggedSize", "v8dbg_bit_field2_elements_kind_shift", "compressed pointers"),
        ("v8dbg_class_BytecodeArray__data__uintptr_t", "v8dbg_TaggedSize", "with a layout that"),
    ],
    ids=["newer", "no constants", "compressed pointers", "moved fields"],
)
def test_an_unknown_build_keeps_its_native_frames(node, profile_of, tmp_path, symbol, like, notice):
    if node.is_system and "major" not in symbol:
        pytest.skip("indexing another copy takes seconds; `make test-runtimes` does it")
    copy = Copy(node, tmp_path)
    copy.misstate(symbol, like)
    profile = profile_of(copy, processes=2)
    (line,) = (line for line in profile.log.splitlines() if "native frames" in line)
    assert str(copy.file) in line and re.search(notice, line), line
    assert not any(frame.module == MODULE for sample in profile for frame in sample.frames)
    assert profile.whole_share > 0.97, profile.describe_cut()
    assert profile.share(lambda sample: "node::Start" in sample.user) > 0.9, profile.describe()
