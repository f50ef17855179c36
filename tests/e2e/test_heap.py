"""The heap profile: right under each allocator, harmless, and honest about what it cannot see."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from amounts import amount, having, notes, stacks
from containers import make_bundle
from harness import WICK, WORKLOADS, run, tell, wait_until
from pprof import Profile
from stored_history import read_slices

MIB = 1 << 20
BLOCK_SIZE = 32768
JEMALLOC = ("-l:libjemalloc.so.2",)
TCMALLOC = ("-l:libtcmalloc_minimal.so.4",)
ALLOCATORS = {
    "glibc": ("gcc",),
    "glibc-static": ("gcc", "-static"),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
    "jemalloc": ("gcc", *JEMALLOC),
    "tcmalloc": ("gcc", *TCMALLOC),
}


@pytest.fixture(scope="module")
def program(build):
    def with_allocator(name="glibc"):
        compiler, *flags = ALLOCATORS[name]
        return build("heap.c", "-fno-builtin", *flags, compiler=compiler)

    return with_allocator


class Server:
    """The workload that allocates when it is told to."""

    def __init__(self, spawn, *command):
        self.process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        self.plain_code = self.process.stdout.readline()

    def ask(self, word=""):
        """Returns whether its malloc has a breakpoint."""
        tell(self.process, word)
        return self.process.stdout.readline() != self.plain_code

    def await_probes(self):
        wait_until(lambda: self.ask("burn"), "probes")


def check_leak_and_churn(profile, count):
    leaked, in_use = amount(profile, "inuse_space", "leak"), amount(profile, "inuse_space")
    assert leaked >= 0.9 * in_use, stacks(profile, "inuse_space")
    assert leaked == pytest.approx(count * BLOCK_SIZE, rel=0.15)
    assert amount(profile, "inuse_objects", "leak") == pytest.approx(count, rel=0.15)
    assert amount(profile, "alloc_space", "leak") == pytest.approx(count * BLOCK_SIZE, rel=0.15)
    churned = amount(profile, "alloc_space", "churn")
    assert churned == pytest.approx(3 * count * BLOCK_SIZE, rel=0.15)
    assert amount(profile, "alloc_objects", "churn") == pytest.approx(count, rel=0.15)
    assert amount(profile, "inuse_space", "churn") == 0
    assert not notes(profile)


@pytest.mark.parametrize("allocator", ["glibc", "musl", "jemalloc", "tcmalloc"])
@pytest.mark.usefixtures("probed_threads")
def test_a_leak_beside_churn_in_several_threads(record, program, allocator):
    command = [program(allocator), "threads", 4000]
    profile = record("--profile", "heap", "--", *command, frequency=99)
    assert [name for name, _ in profile.types] == [
        "alloc_objects",
        "alloc_space",
        "inuse_objects",
        "inuse_space",
    ]
    check_leak_and_churn(profile, 4000)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_the_family_counts_exactly_once(record, program, allocator):
    profile = record("--profile", "heap", "--", program(allocator), "forms", 3)
    found = {}
    for sample in profile:
        totals = found.setdefault(sample.user[-1], [0, 0])
        totals[0] += sample.values["alloc_space"] / MIB
        totals[1] += sample.values["inuse_space"] / MIB
    plain = "malloc calloc realloc_of_nothing aligned_alloc memalign posix_memalign valloc"
    assert {name: totals for name, totals in found.items() if totals[0] >= 1} == {
        **{f"by_{name}": [6, 3] for name in plain.split()},
        "before_growing": [6, 0],
        "by_growing": [12, 6],
        "before_failing": [6, 6],
    }
    assert profile.stated("lost") == 0
    assert not [sample.cut for sample in profile.under("main") if sample.cut]


@pytest.mark.parametrize("flags", [(), ("-static",), JEMALLOC, TCMALLOC], ids=str)
def test_operator_new_and_exceptions_through_it(record, build, flags):
    profile = record("--profile", "heap", "--", build("heap.cc", *flags, compiler="g++"))
    assert profile.stdout == "10\n"
    for site in ["by_new", "by_array_new", "by_nothrow_new", "by_aligned_new"]:
        own = profile.where(lambda sample, site=site: sample.user[-1] == site)
        assert amount(own, "alloc_space") == 20 * MIB, stacks(profile, "alloc_space")
        assert amount(own, "inuse_space") == 10 * MIB
    assert amount(profile, "alloc_space") < 82 * MIB


def test_a_block_that_another_thread_frees_is_no_leak(record, program):
    profile = record("--profile", "heap", "--", program(), "handed_over", 50)
    assert amount(profile, "alloc_space", "by_malloc") == 50 * MIB
    assert amount(profile, "inuse_space", "by_malloc") == 0


def test_a_program_under_a_seccomp_filter_survives(record, program):
    profile = record("--profile", "heap", "--heap-sample", "1KiB", "--", program(), "sandboxed", 50)
    assert amount(profile, "inuse_space", "leak") == 50 * BLOCK_SIZE


@pytest.mark.usefixtures("probed_threads")
def test_go_survives_and_its_own_heap_is_said_to_be_unseen(record, tmp_path):
    result = run("go", "build", "-o", tmp_path / "heap_cgo", WORKLOADS / "heap_cgo.go")
    assert result.returncode == 0, result.stderr
    profile = record("--profile", "heap", "--", tmp_path / "heap_cgo")
    assert profile.stdout == "[300 300 300 300]\n"
    assert amount(profile, "inuse_space", "main.descend") == 100 * MIB
    assert "Go's own heap is not seen" in notes(profile)


def test_cpu_samples_inside_a_probe_keep_their_stacks(record, program):
    profile = record("--profile", "cpu,heap", "--", program(), "timed", 40_000)
    ticks = having(profile, "samples").where(comm="heap")
    assert ticks.share(lambda sample: "timed" in sample.user) > 0.85, ticks.describe()


def test_only_targets_get_breakpoints_and_they_lose_them(start_record, spawn, program):
    target, bystander = (Server(spawn, program(), "on_request", 5) for _ in range(2))
    recording = start_record("--profile", "heap", "-p", target.pid)
    assert target.ask("leak")
    assert not bystander.ask("leak")
    profile = recording.stop()
    assert not target.ask()
    assert amount(profile, "inuse_space", "leak") == 5 * MIB
    assert {sample.labels["pid"] for sample in profile} == {str(target.pid)}


def test_a_selector_keeps_probes_out_of_other_processes_in_scope(start_record, spawn, program):
    target, bystander = (Server(spawn, program(), "on_request", 5) for _ in range(2))
    pids = f"{target.pid},{bystander.pid}"
    recording = start_record("--profile", f'cpu,heap{{pid="{target.pid}"}}', "-p", pids)
    for _ in range(3):
        assert not bystander.ask("burn")
    target.await_probes()
    assert not bystander.ask("leak")
    target.ask("leak")
    assert amount(recording.stop(), "inuse_space", "leak") == 5 * MIB


def test_a_program_that_a_target_starts_later_is_watched(start_record, spawn, program):
    shell = Server(spawn, "sh", "-c", f"echo; read -r _; {program('jemalloc')} on_request 5; :")
    recording = start_record("--profile", "heap", "-p", shell.pid)
    shell.ask()
    shell.plain_code = Server(spawn, program("jemalloc"), "on_request", 5).plain_code
    shell.await_probes()
    shell.ask("leak")
    assert amount(recording.stop(), "inuse_space", "leak") == 5 * MIB


def test_a_program_in_a_container_is_watched(start_record, spawn, program, tmp_path):
    runc = make_bundle(tmp_path, {"/app": program("jemalloc")}, "exec /app on_request 5")
    server = Server(spawn, *runc)
    try:
        recording = start_record("--profile", "heap", "-p", server.pid)
        server.await_probes()
        server.ask("leak")
        profile = recording.stop()
    finally:
        server.process.stdin.close()
        server.process.wait(60)
    assert amount(profile, "inuse_space", "leak") == 5 * MIB


def test_the_agent_shows_blocks_in_each_window_until_their_process_ends(spawn, program, tmp_path):
    server = Server(spawn, program(), "on_request", 5)
    flags = ["--profile", "heap", "-p", server.pid, "--interval", "1s", "--listen", "off"]
    agent = spawn(WICK, "agent", *flags, "--data-dir", tmp_path)

    def latest_is(allocations):
        """At the leak, in the newest window; None if that has no such stack."""
        windows = read_slices(tmp_path)
        at_leak = windows and [n for stack, n in windows[-1].stacks.items() if stack[0] == "leak"]
        return windows and (sum(at_leak) if at_leak else None) == allocations

    server.await_probes()
    server.ask("leak")
    wait_until(lambda: latest_is(0), "a window with old blocks only")
    server.process.kill()
    wait_until(lambda: latest_is(None), "a window without them")
    agent.terminate()
    assert agent.wait(60) == 0
    output = tmp_path / "heap.pb.gz"
    result = run(WICK, "query", "--data-dir", tmp_path, "--profile", "heap", "-o", output)
    assert result.returncode == 0, result.stderr
    assert amount(Profile.read(output), "alloc_space", "leak") == 5 * MIB
    assert amount(Profile.read(output), "inuse_space", "leak") == 5 * MIB


def test_a_duty_cycle_leaves_the_target_alone_between_turns(spawn, program, tmp_path):
    server = Server(spawn, program(), "on_request", 1)
    flags = ["--profile", "heap", "-p", server.pid, "--duty-cycle", "heap=700ms/1s"]
    agent = spawn(WICK, "agent", *flags, "--listen", "off", "--data-dir", tmp_path)

    def leaks_by_turn():
        turns = [window.stacks for window in read_slices(tmp_path)]
        counts = [sum(n for stack, n in turn.items() if stack[0] == "leak") for turn in turns]
        return [count for count in counts if count]

    def leak_until(nr_turns):
        server.ask("leak")
        return len(leaks_by_turn()) >= nr_turns

    wait_until(lambda: leak_until(1), "a turn")
    wait_until(lambda: not server.ask(), "a rest")
    wait_until(lambda: leak_until(2), "another turn")
    agent.terminate()
    assert agent.wait(60) == 0
    output = tmp_path / "heap.pb.gz"
    result = run(WICK, "query", "--data-dir", tmp_path, "--profile", "heap", "-o", output)
    assert result.returncode == 0, result.stderr
    profile = Profile.read(output)
    assert amount(profile, "alloc_objects", "leak") == sum(leaks_by_turn())
    # What earlier turns left is not carried over, since its freeing could have been missed.
    assert amount(profile, "inuse_objects", "leak") <= leaks_by_turn()[-1]


def test_a_diff_names_the_leak(start_record, spawn, program):
    server = Server(spawn, program(), "on_request", 20)
    paths = []
    for words in [["leak", "churn", "churn"], ["leak", "leak", "leak"]]:
        recording = start_record("--profile", "heap", "-p", server.pid)
        for word in words:
            server.ask(word)
        paths.append(recording.stop().path)
    result = run(WICK, "diff", *paths, "-o", "-", "--format", "json")
    assert result.returncode == 0, result.stderr
    first = json.loads(result.stdout)["rows"][0]
    assert first["name"] == "leak"
    assert first["flat"]["significant"]


def test_a_stripped_static_program_is_reported_as_unseen(start_record, spawn, build):
    server = Server(spawn, build("heap.c", "-static", "-s"), "on_request", 5)
    recording = start_record("--profile", "cpu,heap", "-p", server.pid)
    assert not server.ask("burn")
    profile = recording.stop()
    assert not having(profile, "alloc_space")
    assert f"heap of heap ({server.pid}): not seen, since none of its files" in notes(profile)
    assert "not seen, since none of its files" in profile.log


def test_an_allocator_with_no_symbols_beside_glibc_is_reported(start_record, spawn, build):
    hidden = ["-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL", "-s"]
    server = Server(spawn, build("heap.c", *hidden), "on_request", 5)
    recording = start_record("--profile", "cpu,heap", "-p", server.pid)
    server.ask("burn")
    assert "a jemalloc with no symbols is not seen" in notes(recording.stop())


def test_growth_that_no_allocator_explains_is_reported(start_record, spawn, program):
    process = spawn(program(), "mapped", 64, stdin=subprocess.PIPE)
    recording = start_record("--profile", "faults,heap", "-p", process.pid)
    tell(process)
    statm = Path(f"/proc/{process.pid}/statm")
    pages = 64 * MIB // os.sysconf("SC_PAGE_SIZE")
    wait_until(lambda: int(statm.read_text().split()[1]) > pages, "it to grow")
    assert "it may have an allocator of its own" in notes(recording.stop())
