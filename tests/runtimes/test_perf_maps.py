"""Code with no file is named from /tmp/perf-PID.map, however untidy that is."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import OWN_PID_NAMESPACE, WORKLOADS, burn, run
from naming import catch_indexer

NOBODY = 65534


class Jit:
    """A running tests/workloads/toy_jit.c."""

    def __init__(self, process, address, pid, own_pid):
        self.process, self.pid = process, pid
        self.outer, self.inner = address, address + 64
        self.map = Path(f"/proc/{pid}/root/tmp/perf-{own_pid}.map")

    def lines(self, outer="outer", inner="inner"):
        return f"{self.outer:x} 40 {outer}\n{self.inner:x} 40 {inner}\n"

    def append(self, text):
        with self.map.open("a") as file:
            file.write(text)


@pytest.fixture
def start_jit(build, spawn):
    def start(mode="private", prefix=()):
        process = spawn(*prefix, build("toy_jit.c"), mode, stdout=subprocess.PIPE)
        address = int(process.stdout.readline(), 16)
        if not prefix:
            return Jit(process, address, process.pid, process.pid)
        child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        return Jit(process, address, int(child), 1)

    return start


@pytest.fixture
def tidy_up():
    """Takes the pid of a process that leaves its map in the host's /tmp."""
    pids = []
    yield pids.append
    for pid in pids:
        for name in (f"perf-{pid}.map", f"jit-{pid}.dump"):
            Path("/tmp", name).unlink(missing_ok=True)


@pytest.fixture
def profile_of(start_record):
    def take(pid, *flags, seconds=0.3):
        recording = start_record("-p", pid, *flags)
        burn(pid, seconds)
        return recording.stop()

    return take


def share(profile, *tail):
    return profile.share(lambda sample: sample.user[-len(tail) :] == list(tail))


def test_a_container_names_its_map_by_its_own_pid_and_may_end_first(start_jit, start_record, spawn):
    jit = start_jit(prefix=OWN_PID_NAMESPACE)
    jit.append(jit.lines())
    recording = start_record("-p", f"{jit.pid},{spawn('sleep', '1000').pid}")
    burn(jit.pid, 0.5)
    jit.process.kill()
    jit.process.wait()
    profile = recording.stop().where(comm="toy_jit")
    assert share(profile, "main", "outer", "inner") > 0.95, profile.describe()
    assert profile.whole_share > 0.99


def test_a_container_may_end_while_its_program_is_indexed(node, spawn, start_record, tmp_path):
    script = f"""mount -t tmpfs none /tmp
        exec {node.program} --perf-basic-prof --logfile=/tmp/log --no-logfile-per-isolate \\
            -e "$0" """
    work = "for (let i = 0; ; i++) if (i == 1e8) console.log('warm');"
    process = spawn("unshare", "--mount", "sh", "-c", script, work, stdout=subprocess.PIPE)
    process.stdout.readline()
    pids = f"{process.pid},{spawn('sleep', '1000').pid}"
    flags = ["--cache-dir", tmp_path / "cache", "--runtimes", "perf-map"]
    recording = start_record("-p", pids, *flags)
    indexer = catch_indexer(recording.process)
    burn(process.pid, 0.5)
    process.kill()
    process.wait()
    os.kill(int(indexer.name), signal.SIGCONT)
    profile = recording.stop()
    assert profile.share(lambda sample: "[eval]" in "".join(sample.user[-1:])) > 0.8, (
        profile.describe()
    )


def test_untidy_lines(start_jit, profile_of):
    jit = start_jit()
    text = (
        f"{jit.outer - 4096:x} 10000 an old region\nrubbish\n\n\0\0\0\n"
        f"{jit.outer:x} 40 {'long' * 50000}\n"
        f"  0x{jit.outer:016X}\t0X40  void Outer::run(int, char*) [tier 1] \r\n"
        f"{jit.inner:x} 40 inner \udcff\n"
        f"{jit.inner:x} 0 empty\n{jit.inner:x} 40\n{jit.inner:x} 40 half writ"
    )
    jit.map.write_text(text, errors="surrogateescape")
    profile = profile_of(jit.pid)
    assert share(profile, "void Outer::run(int, char*) [tier 1]", "inner \ufffd") > 0.95


def test_each_sample_gets_the_newest_entry_of_its_time(start_jit, start_record):
    jit = start_jit()
    jit.append(jit.lines(inner="first"))
    recording = start_record("-p", jit.pid)
    for text in (f"{jit.inner:x} 40 sec", "ond\n", ""):
        started = time.monotonic()
        burn(jit.pid, 1)
        # A map is read twice a second, by the clock.
        time.sleep(max(0, started + 1.5 - time.monotonic()))
        jit.append(text)
    profile = recording.stop()
    first, second = share(profile, "outer", "first"), share(profile, "outer", "second")
    assert first + second > 0.97 and first > 0.2 and second > 0.1, profile.describe()


def test_a_map_may_be_written_only_at_the_end(start_jit, start_record):
    jit = start_jit()
    recording = start_record("-p", jit.pid)
    burn(jit.pid, 0.3)
    jit.append(jit.lines())
    assert share(recording.stop(), "outer", "inner") > 0.95


def test_a_huge_map_gives_its_newest_entries_and_one_notice(start_jit, profile_of):
    jit = start_jit()
    with jit.map.open("w") as file:
        file.write(jit.lines())
        file.seek(1 << 40)
        file.writelines(f"\n{0x1000 + 16 * i:x} 10 filler" for i in range(400_000))
        file.write(f"\n{jit.inner:x} 40 newest\n")
    profile = profile_of(jit.pid)
    assert share(profile, "[anon]", "newest") > 0.95, profile.describe()
    assert profile.log.count("is too large, so its older entries are not used") == 1


def make_link(path):
    path.rename(path.with_name("real"))
    path.symlink_to("real")


def make_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    "spoil, notice",
    [
        (lambda path: os.chown(path, NOBODY, NOBODY), "belongs to neither"),
        (lambda path: os.utime(path, (0, time.time() - 3600)), None),
        (make_link, "not a regular file"),
        (make_pipe, "not a regular file"),
    ],
    ids=["another user's", "an earlier process's", "a link", "a pipe"],
)
def test_a_map_that_is_not_the_processs_own_is_not_used(start_jit, profile_of, spoil, notice):
    jit = start_jit()
    jit.append(jit.lines())
    spoil(jit.map)
    profile = profile_of(jit.pid, seconds=0.2)
    assert share(profile, "main", "[anon]", "[anon]") > 0.95, profile.describe()
    assert profile.log.count(notice or "is not used") == bool(notice)


def test_code_in_shared_memory_and_the_switch(start_jit, profile_of, tidy_up):
    jit = start_jit("memfd")
    tidy_up(jit.pid)
    jit.append(jit.lines())
    assert share(profile_of(jit.pid, seconds=0.2), "outer", "inner") > 0.95
    switched_off = profile_of(jit.pid, "--runtimes", "python", seconds=0.2)
    assert share(switched_off, "memfd:jit", "memfd:jit") > 0.95


def test_webassembly_is_named_beside_javascript(node, spawn, profile_of, tidy_up, tmp_path):
    program = [node, "--perf-basic-prof", WORKLOADS / "node" / "kinds.mjs", "Infinity", "wasm"]
    process = spawn(*program, stdout=subprocess.PIPE, cwd=tmp_path)
    tidy_up(process.pid)
    process.stdout.readline()
    profile_of(process.pid, seconds=0.5)  # V8 compiles the module, and wick indexes V8.
    profile = profile_of(process.pid, seconds=3)
    named = profile.where(lambda sample: sample.user and "count" in sample.user[-1])
    assert named.total > 0.9 * profile.total, profile.describe()
    assert named.under("wasm").total > 0.5 * named.total, named.describe()


def ends_with(profile, *parts):
    def does(sample):
        tail = sample.user[-len(parts) :]
        return len(tail) == len(parts) and all(map(str.__contains__, tail, parts))

    return profile.share(does)


def test_erlang(erlang, spawn, profile_of, tidy_up, tmp_path):
    built = run(erlang.program.with_name("erlc"), "-o", tmp_path, WORKLOADS / "jits" / "chain.erl")
    assert built.returncode == 0, built.stdout
    flags = ["+JPperf", "true", "+sbwt", "none", "-noshell", "-s", "chain", "main"]
    pid = int(spawn(erlang, *flags, stdout=subprocess.PIPE, cwd=tmp_path).stdout.readline())
    tidy_up(pid)
    profile = profile_of(pid, seconds=1)
    chain = ("chain:outer/0", "chain:middle/0", "chain:leaf/2")
    # A function that is stopped before it has set its frame pointer hides its caller.
    assert ends_with(profile, *chain) > 0.7, profile.describe()
    assert ends_with(profile, chain[-1]) > 0.9, profile.describe()


def test_dotnet(dotnet, spawn, profile_of, tidy_up, tmp_path):
    home = dotnet.program.parent
    (compiler,) = home.glob("sdk/*/Roslyn/bincore/csc.dll")
    libraries = [
        f"-r:{path}" for path in home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
    ]
    environment = {**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "TMPDIR": tmp_path}
    source = WORKLOADS / "jits" / "Chain.cs"
    built = run(dotnet, compiler, "-o+", *libraries, source, cwd=tmp_path, env=environment)
    assert built.returncode == 0, built.stdout
    framework = {"name": "Microsoft.NETCore.App", "version": f"{dotnet.name.split('-')[1]}.0.0"}
    settings = json.dumps({"runtimeOptions": {"framework": framework}})
    (tmp_path / "Chain.runtimeconfig.json").write_text(settings)

    environment["DOTNET_PerfMapEnabled"] = "3"
    process = spawn(dotnet, "Chain.exe", stdout=subprocess.PIPE, cwd=tmp_path, env=environment)
    tidy_up(int(process.stdout.readline()))
    profile = profile_of(process.pid, seconds=1)
    # Once optimised, Middle keeps no frame pointer, and that hides Main.
    chain = ("Chain::Middle", "Chain::Leaf")
    assert ends_with(profile, *chain) > 0.9, profile.describe()
    assert profile.whole_share > 0.97, profile.describe_cut()
