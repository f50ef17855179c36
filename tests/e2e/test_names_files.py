"""Debug files, identity, the index cache, the sandbox, and files that are damaged or enormous."""

import mmap
import os
import random
import re
import signal
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import pytest

import hanging_filesystem as fuse
from harness import WICK, run, tell, wait_until
from naming import (
    Answer,
    Session,
    build_id,
    catch_indexer,
    compile_layers,
    copy,
    forge,
    has_ended,
    names_in,
    sh,
    split_off_debug_file,
    tools,
)

ALL_THREE = {"hidden_work", "middle", "innermost"}


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    return compile_layers(tmp_path_factory.mktemp("layers") / "layers")


@pytest.fixture(scope="module")
def hidden(layers):
    return list(tools.symbol_table(layers)["hidden_work"])


def by_build_id(root, binary):
    return root / f"usr/lib/debug/.build-id/{build_id(binary)[:2]}/{build_id(binary)[2:]}.debug"


def with_debug_folder(folder):
    """Words that run a command with `folder` as the host's /usr/lib/debug."""
    script = f'mount --bind {folder}/usr/lib/debug /usr/lib/debug && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


@pytest.fixture
def container(spawn, build):
    """Starts a process whose root is `root`, after `mounts`, in a mount namespace of its own."""
    waiter = build("pivot.c", "-static")

    def start(root, mounts="true"):
        script = f"mount --bind {root} {root} && {mounts} && exec {waiter} {root}"
        process = spawn("unshare", "--mount", "sh", "-c", script, stdout=subprocess.PIPE)
        assert process.stdout.readline() == "inside\n"
        return process.pid

    return start


@pytest.mark.parametrize("place", ["bin/layers.debug", "bin/.debug/layers.debug", "debug folder"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build id", "CRC only"])
def test_debug_link(tmp_path, place, flags):
    binary = compile_layers(tmp_path / "bin/layers", *flags)
    if place == "debug folder":
        place = f"usr/lib/debug{tmp_path}/bin/layers.debug"
    (tmp_path / "usr/lib/debug").mkdir(parents=True)
    code = split_off_debug_file(binary, tmp_path / place, link=True)
    assert Answer(binary, code, prefix=with_debug_folder(tmp_path)).names == ALL_THREE


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["build id", "CRC only"])
def test_a_debug_file_of_another_build_is_refused(tmp_path, flags):
    binary = compile_layers(tmp_path / "layers", *flags)
    code = split_off_debug_file(binary, tmp_path / "layers.debug", link=True)
    compile_layers(tmp_path / "layers.debug", "-O1", *flags)
    assert Answer(binary, code).names == set()


@pytest.mark.parametrize("size", [2, 8, 20, 33, 64])
def test_build_ids_of_any_size(tmp_path, size):
    binary = compile_layers(tmp_path / "layers", f"-Wl,--build-id=0x{'a7' * size}")
    place = tmp_path / f"usr/lib/debug/.build-id/a7/{'a7' * (size - 1)}.debug"
    code = split_off_debug_file(binary, place)
    assert Answer(binary, code, prefix=with_debug_folder(tmp_path)).names == ALL_THREE


@pytest.mark.parametrize("side", ["container", "host"])
def test_a_containers_debug_file_is_found_in_either_root(tmp_path, layers, container, side):
    binary = copy(layers, tmp_path / "container/app")
    (tmp_path / "host/usr/lib/debug").mkdir(parents=True)
    code = split_off_debug_file(binary, by_build_id(tmp_path / side, binary))
    flags = ["--task", container(tmp_path / "container")]
    answer = Answer("/app", code, *flags, prefix=with_debug_folder(tmp_path / "host"))
    assert answer.names == ALL_THREE


@pytest.mark.parametrize("climb", ["", "../" * 20])
def test_links_in_a_container_do_not_lead_out_of_it(tmp_path, layers, container, climb):
    binary, outside = copy(layers, tmp_path / "root/app"), tmp_path / "outside.debug"
    code = split_off_debug_file(binary, outside)
    link = by_build_id(tmp_path / "root", binary)
    link.parent.mkdir(parents=True)
    link.symlink_to(f"{climb}{outside}")
    assert link.exists()
    assert Answer("/app", code, "--task", container(tmp_path / "root")).names == set()


def test_one_containers_debug_file_does_not_name_anothers_code(tmp_path, layers, container):
    real = tmp_path / "real.debug"
    code = split_off_debug_file(stripped := copy(layers, tmp_path / "stripped"), real)
    for root in ("forger", "honest", "bare"):
        copy(stripped, tmp_path / root / "app")
    forge(real, by_build_id(tmp_path / "forger", stripped))
    copy(real, by_build_id(tmp_path / "honest", stripped))

    def names(root, mounts="true"):
        task = container(tmp_path / root, mounts)
        return Answer("/app", code, "--task", task, "--cache-dir", tmp_path / "cache").names

    assert "forged_name" in names("forger")
    assert names("honest") == ALL_THREE
    assert names("bare") == set()
    # A file that is mounted in from elsewhere is one binary for all who run it.
    assert names("forger", f"mount --bind {stripped} {tmp_path}/forger/app") == set()


def test_mini_debug_info(tmp_path, layers):
    binary, symbols = copy(layers, tmp_path / "layers"), tmp_path / "symbols"
    code = split_off_debug_file(binary, symbols)
    sh("objcopy", "--strip-debug", symbols)
    sh("xz", symbols)
    sh("objcopy", f"--add-section=.gnu_debugdata={symbols}.xz", binary)
    assert Answer(binary, code).names == {"hidden_work"}


def test_files_that_share_a_build_id_keep_their_own_names(tmp_path, layers, hidden):
    stripped, forged = copy(layers, tmp_path / "stripped"), tmp_path / "forged"
    sh("strip", stripped)
    forge(layers, forged)
    cache = ["--cache-dir", tmp_path / "cache"]
    assert Answer(stripped, hidden, *cache).names == set()
    assert "forged_name" in Answer(forged, hidden, *cache).names
    assert Answer(layers, hidden, *cache).names == ALL_THREE


def test_a_file_rewritten_with_its_size_and_time_kept_is_another_file(tmp_path, layers, hidden):
    binary = tmp_path / "padded"
    binary.write_bytes(layers.read_bytes() + bytes(300_000))
    cache, before = tmp_path / "cache", binary.stat()

    def has_alias():
        assert Answer(binary, hidden, "--cache-dir", cache).names == ALL_THREE
        return list(cache.glob("indexes/*.alias"))

    wait_until(has_alias, "the file to be old enough to be known by its stamp")
    forge(binary, binary)
    os.utime(binary, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert binary.stat().st_ino == before.st_ino
    assert "forged_name" in Answer(binary, hidden, "--cache-dir", cache).names


def test_a_warm_cache_serves_any_copy_without_a_child(tmp_path, layers, hidden):
    cold = Answer(layers, hidden, "--cache-dir", tmp_path)
    warm = Answer(copy(layers, tmp_path / "copy"), hidden, "--cache-dir", tmp_path)
    assert warm == cold and warm.names == ALL_THREE
    assert cold.child_kib > 0 and warm.child_kib == 0


def flip_a_bit(data):
    return data[:400] + bytes([data[400] ^ 1]) + data[401:]


DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: bytes(len(data)),
    "one bit": flip_a_bit,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("victims", ["*.index", "*"])
def test_a_damaged_cache_is_rebuilt(tmp_path, layers, hidden, damage, victims):
    cold = Answer(layers, hidden, "--cache-dir", tmp_path)
    for file in tmp_path.glob(f"indexes/{victims}"):
        file.write_bytes(DAMAGE[damage](file.read_bytes().ljust(401)))
    again = Answer(layers, hidden, "--cache-dir", tmp_path)
    assert again == cold and again.child_kib > 0 and not again.warnings
    assert Answer(layers, hidden, "--cache-dir", tmp_path).child_kib == 0


def test_the_cache_is_capped_and_loses_the_least_recently_used(tmp_path, layers, hidden):
    flags = ["--cache-dir", tmp_path, "--cache-size", "1MiB"]
    Answer(layers, hidden, *flags)
    for number in range(20):
        (filler := tmp_path / f"indexes/{number:032x}.index").write_bytes(bytes(100_000))
        os.utime(filler, (0, filler.stat().st_mtime - 3600 + number))
    (draft := tmp_path / "indexes/.wick-draft-0").write_text("left by a kill")
    os.utime(draft, (0, draft.stat().st_mtime - 1000))
    Answer(tools.libc(), [tools.text_range(tools.libc())[0]], *flags)
    assert sum(file.lstat().st_size for file in tmp_path.glob("indexes/*")) <= 1 << 20
    assert not draft.exists() and not (tmp_path / f"indexes/{0:032x}.index").exists()
    assert Answer(layers, hidden, *flags).child_kib == 0


def with_tmpfs(folder, options):
    script = f'mount -t tmpfs -o {options} none {folder} && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def add_packed_section(binary, output, size, claimed=None):
    """Adds a compressed debug section of zeros that nothing refers to."""
    packed = output.with_suffix(".packed")
    packed.write_bytes(b"ZLIB" + struct.pack(">Q", claimed or size) + zlib.compress(bytes(size), 1))
    # Under its real name, objcopy would look into it.
    sh("objcopy", f"--add-section=.ydebug_addr={packed}", binary, output)
    output.write_bytes(output.read_bytes().replace(b".ydebug_addr", b".zdebug_addr"))
    return output


def test_a_nearly_full_disk_is_not_used_for_unpacking(tmp_path, layers, hidden):
    binary = add_packed_section(layers, tmp_path / "packed", 9 << 20)
    (cache := tmp_path / "cache").mkdir()
    answer = Answer(binary, hidden, "--cache-dir", cache, prefix=with_tmpfs(cache, "size=2m"))
    assert answer.names == ALL_THREE and not answer.warnings


def test_unpacking_in_memory_has_a_limit(tmp_path, layers, hidden):
    binary = add_packed_section(layers, tmp_path / "packed", 100, claimed=513 << 20)
    answer = Answer(binary, hidden, "--cache-dir", "off")
    assert answer.names == {"hidden_work"}
    assert len(answer.warnings) == 1 and "no room to unpack" in answer.warnings[0]


def test_a_large_file_changed_through_a_mapping_does_not_name_its_twins(
    spawn, tmp_path, layers, hidden
):
    data, cache = layers.read_bytes() + bytes(9 << 20), ["--cache-dir", tmp_path / "cache"]
    for name in ("changed", "twin"):
        (tmp_path / name).write_bytes(data)
    at = data.index(b"innermost", section_of(layers, ".debug_str").start)
    with (tmp_path / "changed").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[at : at + 9] = b"innermost"  # Only the first write to a page moves a time stamp.
        session = Session(spawn, tmp_path, tmp_path / "changed", *cache)
        assert session.ask(tools.symbol_table(layers)["main"][0])[-1].line
        mapping[at : at + 9] = b"forged_in"
        session.ask(hidden[0])
    assert Answer(tmp_path / "twin", hidden, *cache).names == ALL_THREE


@pytest.mark.parametrize("options", ["ro", "size=4k"], ids=["read-only", "full"])
def test_without_a_writable_disk_it_works_in_memory(tmp_path, layers, hidden, options):
    prefix = with_tmpfs(tmp_path, options)
    answer = Answer(layers, hidden, "--cache-dir", tmp_path, prefix=prefix)
    assert answer.names == ALL_THREE
    assert len(answer.warnings) == 1 and "in memory" in answer.warnings[0]


def test_a_cache_that_others_can_write_is_not_trusted(tmp_path, layers, hidden):
    Answer(layers, hidden, "--cache-dir", tmp_path)
    (tmp_path / "indexes").chmod(0o777)
    answer = Answer(layers, hidden, "--cache-dir", tmp_path)
    assert answer.child_kib > 0 and "mode 700" in answer.warnings[0]


def test_only_sampled_code_is_read_and_a_long_run_converges(tmp_path):
    addresses = tools.pick_addresses(tools.libc(), 3000)
    windows = Answer(tools.libc(), addresses, "--window", 5, "--cache-dir", tmp_path)
    sizes = [int(size) for size in re.findall(r"reading lines for (\d+) bytes", windows.log)]
    assert sizes[0] < 50_000 and len(sizes) <= 3
    at_once = Answer(tools.libc(), addresses)
    assert windows == at_once and windows.names == at_once.names
    assert Answer(tools.libc(), addresses, "--window", 7, "--cache-dir", tmp_path).child_kib == 0


def test_lines_never_come_from_a_file_that_took_the_binarys_place(spawn, tmp_path, layers, hidden):
    binary = copy(layers, tmp_path / "layers")
    session = Session(spawn, tmp_path, binary)
    assert session.ask(tools.symbol_table(layers)["main"][0])[-1].line
    forge(layers, tmp_path / "new")
    (tmp_path / "new").rename(binary)
    assert [(frame.name, frame.line) for frame in session.ask(hidden[0])] == [("hidden_work", 0)]


def section_of(binary, name):
    pattern = rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)"
    start, size = (int(each, 16) for each in re.findall(pattern, sh("readelf", "-SW", binary))[0])
    return slice(start, start + size)


@pytest.mark.parametrize(
    ("kind", "phrase", "names"),
    [
        ("not ELF", "not an ELF file", set()),
        ("header only", "header is damaged", set()),
        ("cut short", "cut short", set()),
        ("bad DWARF", "DWARF is damaged", {"hidden_work"}),
        ("enormous", "larger than 8 GiB", set()),
    ],
)
def test_a_bad_file_costs_its_names_and_one_line(tmp_path, layers, hidden, kind, phrase, names):
    data, bad = bytearray(layers.read_bytes()), tmp_path / "bad"
    abbreviations = section_of(layers, ".debug_abbrev")
    if kind == "bad DWARF":
        data[abbreviations] = b"\x7f" * len(data[abbreviations])
    cuts = {"not ELF": slice(1, None), "header only": slice(20), "cut short": slice(-3000)}
    bad.write_bytes(data[cuts.get(kind, slice(None))])
    if kind == "enormous":
        os.truncate(bad, 9 << 30)
    answer = Answer(bad, hidden, "--window", 3)
    assert answer.names == names
    assert len(answer.warnings) == 1 and phrase in answer.warnings[0], answer.log


def test_files_of_proc_are_not_read():
    # Reading the start of this one is an error, which would show.
    assert "not an ELF file" in Answer("/proc/self/mem", [0]).warnings[0]


def test_random_damage_never_reaches_the_agent(tmp_path, layers, hidden):
    for seed in range(25):
        chance, data = random.Random(seed), bytearray(layers.read_bytes())
        for _ in range(200):
            data[chance.randrange(len(data))] = chance.choice([0, 0xFF, chance.randrange(256)])
        (tmp_path / "bad").write_bytes(data)
        result = run(tools.SYMBOLIZE, tmp_path / "bad", input=tools.as_lines(hidden))
        assert result.returncode == 0 and "signal" not in result.stderr, (seed, result.stderr)


def write_many_symbols(path, count):
    """An ELF file whose functions take a byte each, and are called f0 to f9 in turn."""
    text, table = 0x1000, 0x1000 + count
    strings = b"\0" + b"".join(b"f%d\0" % digit for digit in range(10))
    symbol, section = struct.Struct("<IBBHQQ"), struct.Struct("<IIQQQQIIQQ")
    symbols = b"".join(symbol.pack(1 + i % 10 * 3, 0x12, 0, 1, text + i, 1) for i in range(count))
    end = table + len(symbols) + 32
    header = Path("/bin/sh").read_bytes()[:24] + struct.pack(
        "<QQQIHHHHHH", text, 64, end, 0, 64, 56, 1, 64, 4, 3
    )
    header += struct.pack("<IIQQQQQQ", 1, 5, text, text, text, count, count, 0x1000)
    sections = [
        bytes(64),
        section.pack(0, 1, 6, text, text, count, 0, 0, 1, 0),
        section.pack(0, 2, 0, 0, table, len(symbols), 3, 0, 8, 24),
        section.pack(0, 3, 0, 0, end - 32, len(strings), 0, 0, 1, 0),
    ]
    path.write_bytes(
        header.ljust(table, b"\0") + symbols + strings.ljust(32, b"\0") + b"".join(sections)
    )
    return path


@pytest.fixture(scope="module")
def many_symbols(tmp_path_factory):
    path = write_many_symbols(tmp_path_factory.mktemp("many") / "many", 4_100_000)
    yield path
    path.unlink()


def test_millions_of_symbols_are_cut_with_a_reason(many_symbols, tmp_path):
    answer = Answer(many_symbols, [0x1000 + 3_999_997, 0x1000 + 4_000_005], "--cache-dir", tmp_path)
    assert [names_in([chain]) for chain in answer] == [{"f7"}, set()]
    assert len(answer.warnings) == 1 and "first 4,000,000 symbols" in answer.warnings[0]
    assert answer.child_kib < 512 * 1024


def test_the_indexer_is_confined_and_dies_with_the_agent(spawn, many_symbols, tmp_path):
    session = Session(spawn, tmp_path, many_symbols, "--cache-dir", tmp_path / "cache")
    child = catch_indexer(session.process)
    status = dict(line.split(":", 1) for line in (child / "status").read_text().splitlines())
    assert "0" not in status["Uid"].split() + status["Gid"].split() + status["Groups"].split()
    assert int(status["CapPrm"], 16) == 0 and status["NoNewPrivs"].strip() == "1"
    assert os.getpgid(int(child.name)) == int(child.name)
    assert (child / "environ").read_bytes() == b""
    assert re.search(r"Max data size +536870912", (child / "limits").read_text())
    held = sorted(re.sub(r":\[\d+]", "", os.readlink(fd)) for fd in (child / "fd").iterdir())
    assert held == ["/memfd:wick-index (deleted)", str(many_symbols), *["socket"] * 3]

    session.process.kill()
    wait_until(lambda: has_ended(child), "the indexer to die")
    assert not list((tmp_path / "cache").glob("indexes/*.index"))


def test_a_file_that_shrinks_while_it_is_read(spawn, many_symbols, tmp_path):
    binary = copy(many_symbols, tmp_path / "shrinking")
    session = Session(spawn, tmp_path, binary, "--cache-dir", tmp_path / "cache")
    child = catch_indexer(session.process)
    os.truncate(binary, 100_000)
    os.kill(int(child.name), signal.SIGCONT)
    assert session.ask(0x1000) == []
    assert len(re.findall("warning: .*shrinking has no names", session.log)) == 1


def test_lines_of_one_file_that_are_read_at_once_are_all_kept(spawn, tmp_path, layers, hidden):
    slow = add_packed_section(layers, tmp_path / "slow", 128 << 20)
    cache, main = ["--cache-dir", tmp_path / "cache"], tools.symbol_table(layers)["main"][0]
    Answer(slow, [0], *cache)
    session = Session(spawn, tmp_path, slow, *cache)
    tell(session.process, hex(hidden[0]))
    child = catch_indexer(session.process)
    Answer(slow, [main], *cache)
    os.kill(int(child.name), signal.SIGCONT)
    session.process.communicate()
    both = Answer(slow, [main, hidden[0]], *cache)
    assert both.child_kib == 0 and all(chain[-1].line for chain in both)


def test_a_pause_is_not_taken_for_a_filesystem_that_hangs(spawn, tmp_path, layers):
    (folder := tmp_path / "mount").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = spawn("unshare", "--mount", sys.executable, fuse.__file__, folder, layers, **pipes)
    assert server.stdout.readline() == "mounted\n"
    tell(server, fuse.READ)
    assert server.stdout.readline() == "hanging\n"
    session = Session(spawn, tmp_path, folder / "program", "--task", server.pid)
    threads = Path(f"/proc/{session.process.pid}/task")
    wait_until(lambda: len(list(threads.iterdir())) > 1, "the read")
    time.sleep(0.2)
    for number, seconds in ((signal.SIGSTOP, 5), (signal.SIGCONT, 0.3)):
        os.kill(session.process.pid, number)
        time.sleep(seconds)
    server.kill()
    assert session.ask(0) == []
    assert "cannot be read" in session.log and "does not answer" not in session.log


def test_the_indexer_is_not_a_command_for_people():
    result = run(WICK, "internal-indexer", stdin=subprocess.DEVNULL)
    assert result.returncode == 2 and "wick's own use" in result.stderr
