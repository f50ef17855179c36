"""The lock profile: who waited, for how long, and for whom."""

import pytest

from amounts import amount, having, stacks
from harness import WICK, WORKLOADS, run


def check_contention(profile):
    measured = int(profile.stdout)
    waited = amount(profile, "delay", "wait_for_lock")
    assert waited == pytest.approx(measured, rel=0.15), stacks(profile, "delay")
    in_user_locks = amount(profile.where(lock="user"), "delay")
    assert waited >= 0.9 * in_user_locks, stacks(profile, "delay")
    held = amount(profile, "holder", "hold_lock")
    # On a busy machine the first waiter is slow to wake, and holds up the second.
    passed_on = amount(profile, "holder", "wait_for_lock")
    assert held > passed_on, stacks(profile, "holder")
    assert held + passed_on >= 0.9 * amount(profile, "holder"), stacks(profile, "holder")
    assert 0 < held <= 1.15 * measured
    assert not [sample for sample in profile if sample.cut], stacks(profile, "delay")


@pytest.mark.parametrize(
    ("kind", "compiler"),
    [
        ("mutex", "gcc"),
        ("rwlock", "gcc"),
        ("inherit", "gcc"),
        ("robust", "gcc"),
        ("mutex", "musl-gcc"),
        ("rwlock", "musl-gcc"),
    ],
)
def test_the_waiter_has_the_delay_and_the_holder_is_named(record, build, kind, compiler):
    program = build("locks.c", compiler=compiler)
    profile = record("--profile", "lock", "--", program, kind, 40, 8000, frequency=99)
    assert profile.types[:2] == [("contentions", "count"), ("delay", "nanoseconds")]
    check_contention(profile)
    # Two waiters in each of 40 rounds; one that comes late on a busy machine does not wait.
    assert 20 <= amount(profile, "contentions", "wait_for_lock") <= 200
    for idler in ["idle_on_semaphore", "idle_on_barrier", "idle_in_join"]:
        assert not amount(profile.where(lock="user"), "delay", idler)


def test_cpp_locks(record, build):
    check_contention(record("--profile", "lock", "--", build("locks.cc", compiler="g++")))


def test_rust_locks(record, tmp_path):
    result = run("rustc", "-O", "-o", tmp_path / "locks", WORKLOADS / "locks.rs")
    assert result.returncode == 0, result.stderr
    check_contention(record("--profile", "lock", "--", tmp_path / "locks"))


def test_without_names_the_value_waited_on_tells_a_mutex_from_a_condition(record, build):
    program = build("locks.c", "-static", "-s")
    profile = record("--profile", "lock", "--", program, "mutex", 40, 8000)
    in_user_locks = amount(profile.where(lock="user"), "delay")
    assert in_user_locks == pytest.approx(int(profile.stdout), rel=0.15)


def test_without_names_the_conditions_of_musl_are_no_locks(record, build):
    program = build("waits.c", "-static", "-s", compiler="musl-gcc")
    profile = record("--profile", "offcpu", "-d", "1s", "--", program, "stuck", 1)

    def longest_state(thread):
        return max(profile.where(thread=thread), key=lambda s: s.values["offcpu"]).labels["state"]

    assert longest_state("idle_in_pool") == "condition"
    assert longest_state("stuck_on_mutex") == "lock"


def test_the_holder_is_a_view_of_its_own(record, build):
    profile = record("--profile", "lock", "--", build("locks.c"), "mutex", 10, 8000)
    waiters = run(WICK, "report", profile.path, "--sort", "cum").stdout
    holders = run(WICK, "report", profile.path, "--sort", "cum", "--profile", "holder").stdout
    assert "wait_for_lock" in waiters
    assert "hold_lock" in holders
    assert "idle_on_semaphore" not in holders


def test_kernel_locks(record, build):
    profile = record("--profile", "lock", "--", build("locks.c"), "kernel", 40, 0)
    if "no tracepoints for its own locks" in profile.log:
        pytest.skip("this kernel is older than 5.19, and wick said so")
    writers = having(profile.where(lock="kernel_write").under("map_and_unmap"), "delay")
    assert amount(writers, "delay") > 1e6, stacks(profile, "delay")
    for sample in writers:
        assert "rwsem" in " ".join(sample.kernel[-3:]), sample.kernel
        assert "bpf_" not in " ".join(sample.kernel)


def test_the_locks_of_other_processes_are_not_counted(record, build, spawn):
    other = spawn(build("locks.c"), "mutex", 200_000, 2000)
    profile = record("--profile", "lock", "--", build("locks.c"), "mutex", 20, 8000)
    assert other.poll() is None
    assert len({sample.labels["pid"] for sample in profile}) == 1
    assert not profile.where(pid=str(other.pid))
