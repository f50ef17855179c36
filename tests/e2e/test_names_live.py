"""Names in real recordings: files that change or hang, the kernel, Go, and `report --list`."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import hanging_filesystem as fuse
from harness import WICK, burn, run, tell, wait_until
from naming import build_id, catch_indexer, copy, sh, tools
from pprof import Profile, Samples
from stored_history import read_slices


@pytest.fixture(scope="module")
def old(build):
    return build("named_work.c", "-g", "-DWORK=old_work", name="old")


@pytest.fixture(scope="module")
def new(build):
    return build("named_work.c", "-g", "-DWORK=new_work", name="new")


def assert_named_with_lines(samples, function):
    """`burn` is inlined, so only DWARF from the right file can tell of it."""
    share = samples.share(lambda sample: f"enter;{function};burn" in ";".join(sample.user))
    assert share > 0.9, samples.describe()


def profile_of(start_record, tmp_path, *processes):
    pids = ",".join(str(process.pid) for process in processes)
    recording = start_record("--cache-dir", tmp_path / "cache", "-p", pids)
    for process in processes:
        burn(process.pid, 0.3)
    return recording.stop()


def wait_for_exec(process, name):
    wait_until(lambda: name in os.readlink(f"/proc/{process.pid}/exe"), "the exec")


def test_a_deleted_binary(spawn, start_record, old, tmp_path):
    process = spawn(copy(old, tmp_path / "service"), 60)
    (tmp_path / "service").unlink()
    assert_named_with_lines(profile_of(start_record, tmp_path, process), "old_work")


def test_a_binary_replaced_by_an_upgrade(spawn, start_record, old, new, tmp_path):
    before = spawn(copy(old, tmp_path / "service"), 60)
    copy(new, tmp_path / "incoming").rename(tmp_path / "service")
    after = spawn(tmp_path / "service", 60)
    profile = profile_of(start_record, tmp_path, before, after)
    assert_named_with_lines(profile.where(pid=str(before.pid)), "old_work")
    assert_named_with_lines(profile.where(pid=str(after.pid)), "new_work")


def test_binaries_in_memfds_of_one_name(spawn, start_record, old, new, tmp_path):
    launcher = (
        "import os, sys; fd = os.memfd_create('twin'); os.write(fd, open(sys.argv[1], 'rb').read());"
        "os.execve(fd, ['twin', '60'], {})"
    )
    twins = [spawn(sys.executable, "-c", launcher, program) for program in (old, new)]
    for twin in twins:
        wait_for_exec(twin, "memfd")
    profile = profile_of(start_record, tmp_path, *twins)
    assert_named_with_lines(profile.where(pid=str(twins[0].pid)), "old_work")
    assert_named_with_lines(profile.where(pid=str(twins[1].pid)), "new_work")


@pytest.mark.parametrize("change", ["none", "replaced", "copied up"])
def test_overlays_whose_layers_repeat_inode_numbers(
    spawn, start_record, old, new, tmp_path, change
):
    processes = []
    for program, other in ((old, new), (new, old)):
        (folder := tmp_path / program.name).mkdir()
        script = f"""cd {folder} && mkdir lower top merged &&
            mount -t tmpfs none lower && mount -t tmpfs none top && mkdir top/upper top/work &&
            cp {program} lower/service && cp {other} lower/incoming &&
            mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged &&
            exec merged/service 60"""
        processes.append(spawn("unshare", "--mount", "sh", "-c", script))
        wait_for_exec(processes[-1], "service")
        merged = Path(f"/proc/{processes[-1].pid}/cwd/merged")
        if change == "replaced":
            (merged / "incoming").rename(merged / "service")
        elif change == "copied up":
            (merged / "service").chmod(0o700)
    profile = profile_of(start_record, tmp_path, *processes)
    assert_named_with_lines(profile.where(pid=str(processes[0].pid)), "old_work")
    assert_named_with_lines(profile.where(pid=str(processes[1].pid)), "new_work")


def start_agent(spawn, tmp_path, target, command=(WICK,)):
    flags = ["-F", 499, "--interval", "1s", "--listen", "off", "--data-dir", tmp_path / "data"]
    flags += ["--cache-dir", tmp_path / "cache"]
    with (log := tmp_path / "agent.log").open("w") as stderr:
        agent = spawn(*command, "agent", *flags, "-p", target.pid, stderr=stderr)
    wait_until(lambda: "sampling at" in log.read_text(), "the agent")
    return agent, log


def kept(tmp_path, *flags):
    command = [WICK, "query", "--data-dir", tmp_path / "data", "-o", tmp_path / "kept.pb.gz"]
    return Samples() if run(*command, *flags).returncode else Profile.read(command[-1])


def delivered(tmp_path, function):
    return kept(tmp_path).under(function).under("burn")


def test_a_finished_workloads_filesystem_can_be_unmounted(spawn, old, tmp_path):
    shell = spawn("unshare", "--mount", "sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    start_agent(spawn, tmp_path, shell)
    (volume := tmp_path / "volume").mkdir()
    tell(shell, f"mount -t tmpfs none {volume} && cp {old} {volume} && {volume}/old 0.5")
    wait_until(lambda: delivered(tmp_path, "old_work"), "a profile with lines")
    tell(shell, f"umount {volume}; echo $?")
    assert shell.stdout.readline() == "0\n"


@pytest.mark.parametrize(
    "unanswered", [[fuse.READ], [fuse.READ, fuse.FLUSH]], ids=["read", "close"]
)
def test_a_filesystem_that_hangs_costs_only_its_own_names(spawn, old, new, tmp_path, unanswered):
    (folder := tmp_path / "mount").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = spawn("unshare", "--mount", sys.executable, fuse.__file__, folder, old, **pipes)
    try:
        assert server.stdout.readline() == "mounted\n"
        shell = spawn("nsenter", "--mount", "--target", server.pid, "sh", **pipes)
        tell(shell, f"nice {folder}/program 120 & echo $!")
        burn(int(shell.stdout.readline()), 0.1)
        tell(server, " ".join(map(str, unanswered)))
        assert server.stdout.readline() == "hanging\n"

        agent, log = start_agent(spawn, tmp_path, shell)
        wait_until(lambda: "does not answer" in log.read_text(), "a warning")
        # This needs a new indexer, which must not be held up by the descriptor that hangs.
        tell(shell, f"{new} 0.5")
        wait_until(lambda: delivered(tmp_path, "new_work"), "a profile of the other program")
        assert log.read_text().count("does not answer") == 1
        assert not delivered(tmp_path, "old_work")
    finally:
        server.kill()
    agent.terminate()
    assert agent.wait(timeout=60) == 0


@pytest.mark.skipif(
    os.path.getsize(shutil.which("node") or __file__) < 50e6,
    reason="needs a program that is slow to index: Node.js as its makers build it, on PATH",
)
def test_a_slow_file_does_not_cost_other_files_their_lines(spawn, old, new, tmp_path):
    shell = spawn("unshare", "--mount", "sh", stdin=subprocess.PIPE)
    agent, _ = start_agent(spawn, tmp_path, shell)
    (volume := tmp_path / "volume").mkdir()
    tell(shell, f"mount -t tmpfs none {volume} && cp {new} {volume} && {old} 0.5")
    wait_until(lambda: delivered(tmp_path, "old_work"), "libc to be indexed")
    tell(shell, "node -e 'for (;;);' &")
    catch_indexer(agent, os.path.realpath(shutil.which("node")))
    tell(shell, f"{volume}/new 0.3")

    def first_samples():
        ends = [
            window.end_ns
            for window in read_slices(tmp_path / "data")
            if any("new_work" in stack for stack in window.stacks)
        ]
        return ends and kept(tmp_path, "--until", f"@{ends[0] / 1e9}").under("new_work")

    assert wait_until(first_samples, "a profile").under("burn")


def test_names_come_back_after_a_failure_that_passes(spawn, tmp_path):
    wick, shell = copy(WICK, tmp_path / "wick"), spawn("sh", stdin=subprocess.PIPE)
    # A sample of its start would have libc indexed too soon.
    status = Path(f"/proc/{shell.pid}/status")
    wait_until(lambda: "State:\tS" in status.read_text(), "an idle shell")
    with socket.socket(socket.AF_UNIX) as unopenable:
        unopenable.bind(str(tmp_path / "socket"))
    script = f'mount --bind {tmp_path}/socket /proc/kallsyms && exec "$@"'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", wick]
    agent, log = start_agent(spawn, tmp_path, shell, command)
    wick.chmod(0o600)  # No indexer can start.
    tell(shell, f"{sys.executable} -c 'import os, time\nwhile 1: time.time(); os.getppid()'")
    warnings = ("kernel frames have no names", "[vdso] has no names", "libc.so.6 has no names")
    wait_until(lambda: all(each in log.read_text() for each in warnings), "the warnings")
    wick.chmod(0o700)
    sh("nsenter", "--mount", "--target", agent.pid, "umount", "/proc/kallsyms")

    def all_are_named():
        samples = kept(tmp_path).under("Py_BytesMain")
        return any("sys_getppid" in ";".join(sample.kernel) for sample in samples) and any(
            sample.frames[-1].module == "[vdso]" for sample in samples
        )

    wait_until(all_are_named, "names in the program, the vDSO and the kernel")
    assert all(log.read_text().count(each) == 1 for each in warnings)


def test_the_vdso(record):
    profile = record(
        "--", sys.executable, "-c", "import time\nfor _ in range(5_000_000): time.time()"
    )
    inside = profile.where(lambda sample: sample.frames[-1].module == "[vdso]")
    assert inside.total > 20
    assert inside.share(lambda sample: sample.user[-1].endswith("clock_gettime")) > 0.9


def test_bpf_programs_loaded_before_and_after_start(spawn, build, start_record):
    loader = build("run_bpf.c")
    shell = spawn("sh", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    tell(shell, f"{loader} early 60 &")
    assert shell.stdout.readline() == "loaded\n"
    recording = start_record("--log-level", "debug", "-p", shell.pid)
    wait_until(lambda: "read the kernel's symbols" in recording.log.read_text(), "kallsyms")
    tell(shell, f"{loader} late 0.3; echo gone")
    assert [shell.stdout.readline() for _ in range(2)] == ["loaded\n", "gone\n"]
    profile = recording.stop()
    for name in ("early", "late"):
        samples = profile.where(lambda s: s.frames[-1].module.endswith("]bpf"), thread=name)
        # Any other tool's programs on system calls and switches run in this thread too.
        samples = samples.where(lambda s: "bpf_trace_run" not in ";".join(s.kernel))
        assert samples.total > 10, profile.describe()
        assert samples.share(lambda s, name=name: s.kernel[-1].endswith(f"_{name}")) == 1
    assert profile.log.count("read the kernel's symbols") == 1


def test_hidden_kernel_addresses_cost_only_kernel_names(record):
    profile = record(
        "--",
        "dd",
        "if=/dev/zero",
        "of=/dev/null",
        "bs=1M",
        "count=5000",
        prefix=["setpriv", "--bounding-set", "-syslog"],
    )
    if "hides its addresses" not in profile.log:
        pytest.skip("this kernel shows its addresses to everyone")
    assert profile.log.count("CAP_SYSLOG") == 1
    assert profile.share(lambda sample: sample.user[-1:] == ["read"]) > 0.5
    kernel_frames = [frame for sample in profile for frame in sample.frames if frame.is_kernel]
    assert kernel_frames and {frame.address for frame in kernel_frames} == {0}


def test_a_stripped_go_services_profile_drives_pgo(record, tmp_path):
    if int(re.search(r"go1\.(\d+)", sh("go", "version")).group(1)) < 21:
        pytest.skip("profile-guided optimisation needs Go 1.21")
    profile = record("--", tools.build_go(tmp_path, "service", "-ldflags=-s -w"), 0.5)
    chain = "main.main;main.serve;main.churn;main.(*mixer).twice;main.(*mixer).step"
    assert profile.share(lambda sample: ";".join(sample.user).endswith(chain)) > 0.5

    # -pgo would rebuild the whole standard library; this hands the profile to one package.
    def inlines_the_hot_call(*flags):
        command = ["go", "build", "-o", os.devnull, f"-gcflags={' '.join(['-m', *flags])}"]
        result = run(*command, tools.PROGRAMS / "service.go")
        assert result.returncode == 0, result.stderr
        return "inlining call to churn" in result.stderr

    assert not inlines_the_hot_call()
    assert inlines_the_hot_call(f"-pgoprofile={profile.path}")


def test_the_summary_says_which_hot_file_lacks_names(record, build, old):
    stripped = build("named_work.c", "-s")
    notes = re.findall(".* has no names for .*", record("--", stripped, 0.3).log)
    assert len(notes) == 1
    assert all(part in notes[0] for part in (str(stripped), "debug package", build_id(stripped)))
    assert "has no names" not in record("--", old, 0.3).log


def test_the_agent_says_so_once(spawn, build, tmp_path):
    agent, log = start_agent(spawn, tmp_path, spawn(build("named_work.c", "-s"), 60))
    wait_until(lambda: log.read_text().count("whole stacks") >= 3, "three windows")
    agent.send_signal(signal.SIGTERM)
    assert agent.wait(timeout=60) == 0 and log.read_text().count("has no names for") == 1


SOURCE = """int main(void)
{
\tfor (long i = 0; i < 900000000; i++) __asm__ volatile(""); /* most \x1b[31m */
\t/* one */
\tfor (long i = 0; i < 100000000; i++) __asm__ volatile(""); /* least */
}
"""


def test_list_shows_source_lines_with_their_cost(record, tmp_path):
    (source := tmp_path / "src/lines.c").parent.mkdir()
    source.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    sh("gcc", "-O1", "-g", "-o", tmp_path / "lines", source)
    profile = record("--", tmp_path / "lines")

    def listing(*flags):
        result = run(WICK, "report", profile.path, "--list", "^main$", *flags)
        assert result.returncode == 0, result.stderr
        rows = re.findall(r"^ +(\S+) +(\S+) +(\d+)(?:  (.*))?$", result.stdout, re.M)
        return result.stdout, {int(line): (flat, text) for flat, _, line, text in rows}

    text, rows = listing()
    assert f"main in {source}" in text and "\x1b" not in text
    assert rows[1][1] == "int main(void)" and rows[4] == (".", " " * 8 + "/* one */")
    assert rows[3][1].endswith(r"/* most \x1b[31m */")
    for line in (3, 5):
        own = profile.where(lambda s, n=line: (s.frames[-1].name, s.frames[-1].line) == ("main", n))
        number, unit = re.fullmatch(r"([\d.]+)(m?s)", rows[line][0]).groups()
        assert float(number) / (1000 if unit == "ms" else 1) == pytest.approx(own.seconds, rel=0.03)

    source.parent.rename(tmp_path / "moved")
    text, bare = listing()
    assert "--source-dir" in text and bare[3] == (rows[3][0], "") and 4 not in bare
    assert listing("--source-dir", tmp_path / "moved")[1] == rows

    for pattern, status, phrase in (("(", 2, "regular expression"), ("^absent$", 1, "no function")):
        result = run(WICK, "report", profile.path, "--list", pattern)
        assert result.returncode == status and phrase in result.stderr and not result.stdout
