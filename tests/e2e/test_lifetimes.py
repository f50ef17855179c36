"""Samples carry what was true when they were taken, however briefly."""

import shutil
from pathlib import Path

import pytest

from containers import make_bundle
from harness import OWN_PID_NAMESPACE, WORKLOADS, burn, wait_until

LOOPS = {
    "gcc": "for i in $(seq 30); do gcc -O2 -D_GNU_SOURCE -c -o {out} {source}; done",
    "5 ms processes": "for i in $(seq 700); do {brief} 0.004; done",
    "shell tools": "for i in $(seq 350); do ls -l /usr/lib | sort | wc -l >{out}; done",
}


@pytest.fixture(scope="module")
def lifetimes(build):
    return build("lifetimes.c")


@pytest.mark.parametrize("loop", LOOPS)
def test_short_lived_processes_are_counted_and_whole(record, lifetimes, worker, tmp_path, loop):
    words = {"out": tmp_path / "out", "source": WORKLOADS / "lifetimes.c", "brief": worker("brief")}
    command = [lifetimes, "timed", "sh", "-c", LOOPS[loop].format(**words)]
    profile = record("--", *command, frequency=3999)
    counted = profile.seconds / float(profile.stdout)
    print(f"{loop}: {counted:.2%} of CPU time, {profile.whole_share:.2%} whole")
    # Beside other work, which process a tick meets is a matter of chance.
    profile.expect_seconds_within((0.99 - 2 / profile.total**0.5) * float(profile.stdout))
    assert profile.whole_share >= 0.97, profile.describe_cut()


def test_short_lived_processes_in_a_container_that_outlives_them(record, worker, tmp_path):
    script = "i=0; while [ $i -lt 200 ]; do /opt/job 0.004; i=$((i+1)); done; /opt/rest 1"
    programs = {"/opt/job": worker("job"), "/opt/rest": Path(shutil.which("sleep"))}
    jobs = record("--", *make_bundle(tmp_path, programs, script)).where(service_name="job")
    assert jobs.whole_share >= 0.97, jobs.describe_cut()
    jobs.under("job_work").expect_seconds(0.8, rel=0.25)


def test_children_that_only_fork(record, lifetimes):
    children = record("--", lifetimes, "forks").under("in_child")
    children.expect_seconds(0.9, rel=0.25)
    assert (
        children.share(lambda s: s.chain("lifetimes") == ["_start", "main", "forks", "in_child"])
        == 1
    )
    assert len({sample.labels["pid"] for sample in children}) > 200


def assert_names_match_labels(profile, names, seconds):
    for name in names:
        own = profile.under(f"{name}_work")
        own.expect_seconds(seconds, rel=0.25)
        for sample in own:
            assert [sample.labels[key] for key in ("service_name", "comm", "thread")] == [name] * 3
            assert sample.chain(name) == ["_start", "main", "enter", f"{name}_work"]


def test_exec_replaces_code_at_the_same_addresses(record, worker):
    first, second = worker("first", "-no-pie"), worker("second", "-no-pie")
    profile = record("--", first, 0.4, second, 0.4, first, 0.01, second, 0.01)
    assert_names_match_labels(profile, ["first", "second"], 0.41)
    assert len({sample.labels["pid"] for sample in profile}) == 1


def test_a_pid_is_reused(record, lifetimes, worker):
    programs = [worker("first", "-no-pie"), worker("second", "-no-pie")]
    profile = record("--", lifetimes, "one_pid", *programs, prefix=OWN_PID_NAMESPACE)
    assert_names_match_labels(profile.where(pid="7777"), ["first", "second"], 0.4)


def test_a_reused_pid_is_no_longer_a_target(record, lifetimes, worker, tmp_path):
    # Pid 7777 is first the command's descendant, and then a bystander's.
    done, rerun = tmp_path / "done", tmp_path / "rerun"
    scene = f"{lifetimes} one_pid"
    bystander = f"{scene} {worker('bystander')} {worker('bystander')}"
    outside = f'(until [ -e {done} ]; do sleep 0.5; done; {bystander} && touch {rerun}) & exec "$@"'
    inside = f"{scene} {worker('first')} {worker('second')}; touch {done}"
    inside += f"; until [ -e {rerun} ]; do sleep 0.5; done"
    profile = record(
        "--", "sh", "-c", inside, prefix=[*OWN_PID_NAMESPACE, "sh", "-c", outside, "sh"]
    )
    assert profile.where(pid="7777").total > 500
    assert not any("bystander" in text for text in profile.strings)


@pytest.mark.parametrize("seconds, times", [(0.002, 600), (0.5, 6)], ids=["briefly", "once hot"])
def test_libraries_take_turns_at_one_address(record, lifetimes, worker, seconds, times):
    libraries = [worker(name, "-shared", "-fPIC") for name in ("first", "second")]
    profile = record("--", lifetimes, "plugins", *libraries, seconds, times)
    assert len(set(profile.stdout.split())) == 1, "the loader did not reuse the address"

    for name, other in (("first", "second"), ("second", "first")):
        own = profile.under(f"{name}_work")
        assert own.under(f"call_{other}").total == 0
        own.under(f"call_{name}").expect_seconds_within(0.75 * seconds * times / 2)
    assert {sample.cut for sample in profile.under("enter")} <= {None, "mapping changed"}
    assert profile.whole_share > (0.99 if seconds < 0.1 else 0.85), profile.describe_cut()


def test_code_that_moves_with_no_record_is_found_again(record, lifetimes, worker):
    profile = record("--", lifetimes, "moves", worker("first", "-shared", "-fPIC"))
    assert profile.share(lambda s: s.user[-3:] == ["main", "moves", "spin"]) > 0.5
    assert {sample.cut for sample in profile} <= {None, "mappings unknown"}


def test_a_program_is_rewritten_in_place_between_runs(record, worker, tmp_path):
    program = tmp_path / "program"
    script = "".join(
        f"cat {worker(name, '-no-pie')} >{program}; chmod +x {program}; {program} 0.6 & echo $!; wait;"
        for name in ("first", "second")
    )
    profile = record("--", "sh", "-c", script)
    for pid, name in zip(profile.stdout.split(), ("first", "second")):
        assert profile.where(pid=pid).share(lambda s, name=name: f"{name}_work" in s.user) > 0.97


def test_a_program_in_an_overlay_is_rewritten_between_many_runs(record, worker, tmp_path):
    for folder in ("lower", "top", "merged"):
        (tmp_path / folder).mkdir()
    shutil.copy(worker("first", "-no-pie"), tmp_path / "lower/program")
    script = f"""set -e; cd {tmp_path}; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged
        runs() {{ for i in 1 2 3 4 5 6; do merged/program 0.1 & echo $1 $!; wait; done; sleep 1.5; }}
        runs first
        cat {worker("second", "-no-pie")} >merged/program
        runs second
        for i in $(seq 50); do umount merged && exit; sleep 0.2; done; exit 1"""
    profile = record("--", "unshare", "--mount", "sh", "-c", script)
    for name, pid in map(str.split, profile.stdout.splitlines()):
        assert profile.where(pid=pid).share(lambda s, name=name: f"{name}_work" in s.user) > 0.8


def test_threads_outlive_the_main_thread(record, lifetimes):
    survivor = record("--", lifetimes, "leaderless", 0.6).where(thread="survivor")
    survivor.under("survivor").expect_seconds(0.6, rel=0.1)
    assert survivor.whole_share == 1
    assert {sample.labels["comm"] for sample in survivor} == {"lifetimes"}


def test_the_main_thread_left_before_we_came(spawn, start_record, lifetimes):
    process = spawn(lifetimes, "leaderless", 30)
    wait_until(lambda: "\nState:\tZ" in Path(f"/proc/{process.pid}/status").read_text(), "its exit")
    recording = start_record("--pid", process.pid)
    burn(process.pid, 0.5)
    profile = recording.stop()
    assert profile.share(lambda s: "survivor" in s.user and not s.cut) > 0.99, profile.describe()


def test_a_new_name_holds_from_when_it_is_set(record, lifetimes):
    profile = record(
        "--", lifetimes, "renames", b"a;b\n\x1b[2J\xff".decode(errors="surrogateescape")
    )
    for function, name in (
        ("before_renaming", "lifetimes"),
        ("after_renaming", "a;b\n\x1b[2J\ufffd"),
    ):
        labels = {(s.labels["service_name"], s.labels["comm"]) for s in profile.under(function)}
        assert labels == {("lifetimes", name)}


def test_a_service_has_one_name_whenever_wick_came(spawn, start_record, lifetimes):
    process = spawn(lifetimes, "renames", *["MainThread"] * 100)
    wait_until(lambda: "Main" in Path(f"/proc/{process.pid}/comm").read_text(), "its new name")
    recording = start_record("--pid", process.pid)
    burn(process.pid, 0.1)
    labels = {(s.labels["service_name"], s.labels["comm"]) for s in recording.stop()}
    assert labels == {("lifetimes", "MainThread")}


def test_a_jit_in_a_memfd_is_walked_like_any_other(record, lifetimes):
    profile = record("--", lifetimes, "twice_mapped").under("before_renaming")
    want = ";main;twice_mapped;memfd:jit;before_renaming"
    assert profile.share(lambda s: not s.cut and want in ";".join(s.user)) > 0.98, (
        profile.describe()
    )
