"""Deep stacks and full tables: what does not fit is marked or counted, and wick recovers."""

import os
import signal
import subprocess

import pytest

from harness import ROOMY, burn, cpu_seconds, tell, wait_until


def recursion(depth):
    return [("even", "odd")[level % 2] for level in range(depth)] + ["bottom"]


@pytest.mark.parametrize("depth, flags", [(400, []), (990, ["--max-depth", 1000])])
def test_deep_recursion_is_exact(build, record, depth, flags):
    record("--", build("descend.c"), 1, 0.05)  # The kernel walks only what has been indexed.
    profile = record(*flags, *ROOMY, "--", build("descend.c"), depth, 1)
    want = ["_start", "main", *recursion(depth)]
    at_bottom = profile.under("bottom")
    assert at_bottom.total > 0.98 * profile.total
    assert at_bottom.share(lambda sample: sample.chain("descend") == want) == 1, profile.log
    assert 0 < profile.stated("finished in user space") < profile.total


@pytest.mark.parametrize("limit, flags", [(512, []), (7, ["--max-depth", 7])])
def test_past_the_limit_the_leaf_end_is_kept_and_the_cut_marked(build, record, limit, flags):
    profile = record(*flags, *ROOMY, "--", build("descend.c"), 700, 0.6)
    leaves = profile.where(lambda sample: sample.user[-1:] == ["bottom"])
    assert leaves.total > 400
    for sample in leaves:
        assert sample.user[0] == "[truncated: too deep]"
        assert sample.chain("descend") == recursion(700)[-limit:]
    assert "too deep" in profile.log


def assert_balanced(profile):
    assert profile.stated("taken") == profile.stated("delivered") + profile.stated("lost")
    assert profile.stated("delivered") == profile.total
    reasons = [int(text.split()[-1]) for text in profile.comments if text.startswith("lost (")]
    assert sum(reasons) == profile.stated("lost")


def stall(recording, pid, seconds):
    os.kill(recording.pid, signal.SIGSTOP)
    burn(pid, seconds)
    os.kill(recording.pid, signal.SIGCONT)


def test_under_overload_every_sample_is_delivered_or_counted_as_lost(
    build, spawn, record, start_record, worker
):
    record("--", worker("later"), 0.05)  # So small a ring does not outlast its indexing.
    script = (
        f"read go; {build('wander.c')} 30 & echo $!; read go; kill $!; exec {worker('later')} 1"
    )
    shell = spawn("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    recording = start_record("--pid", shell.pid, "--count-entries", 256, "--buffer-size", "256KiB")
    tell(shell)
    wanderer = int(shell.stdout.readline())
    burn(wanderer, 0.5)
    stall(recording, wanderer, 1.5)
    burn(wanderer, 0.3)
    used = cpu_seconds(wanderer)
    shell.communicate("\n")
    profile = recording.wait()

    assert_balanced(profile)
    margin = 0.05 * (used + 1) + profile.suppressed + profile.stolen
    assert profile.stated("taken") / 999 == pytest.approx(used + 1, abs=margin)
    assert profile.stated("lost") > 500
    assert "count table full" in profile.log
    # No stack is swapped for another: each is as deep as the program makes them.
    whole = profile.under("left").where(lambda sample: not sample.cut)
    assert whole.share(lambda sample: len(sample.chain("wander")) == 2 + 25) > 0.98
    profile.under("later_work").where(lambda s: not s.cut).expect_seconds_within(0.85)


def test_a_full_ring_costs_stacks_but_no_cpu_time(build, spawn, start_record):
    process = spawn(build("descend.c"), 300, 30)
    recording = start_record("--pid", process.pid, "--table-memory", 0, "--buffer-size", "1MiB")
    before = cpu_seconds(process.pid)
    stall(recording, process.pid, 0.7)
    burn(process.pid, 2)
    used = cpu_seconds(process.pid) - before
    profile = recording.stop()

    assert_balanced(profile)
    assert profile.stated("lost") == 0
    profile.expect_seconds_within(0.97 * used)
    assert {sample.cut for sample in profile} == {None, "buffer full"}
    profile.where(lambda sample: sample.cut).under("bottom").expect_seconds_within(0.5)
    assert profile.where(lambda sample: not sample.cut).seconds > 0.3


def test_unwind_tables_make_room_for_code_that_turns_hot(record, worker, tmp_path):
    # The compiler fills the tables many times over.
    (tmp_path / "big.cc").write_text('#include <regex>\nstd::regex pattern("a+");\n')
    script = f"g++ -O1 -c -o {tmp_path}/big.o {tmp_path}/big.cc; sleep 2; {worker('later')} 2"
    profile = record("--table-memory", "64KiB", "--", "sh", "-c", script)
    assert_balanced(profile)
    assert profile.whole_share > 0.97, profile.describe_cut()
    walked_in_kernel = profile.stated("whole") - profile.stated("finished in user space")
    assert walked_in_kernel > 0.6 * profile.under("later_work").total


@pytest.mark.alone
def test_lost_mapping_records_are_made_up_for(build, spawn, start_record, worker):
    # Its exec is among the lost records, and both programs lie at the same addresses.
    command = [build("lifetimes.c", "-no-pie"), "floods", worker("later", "-no-pie"), 30]
    process = spawn(*command, stdin=subprocess.PIPE)
    recording = start_record("--pid", process.pid)
    os.kill(recording.pid, signal.SIGSTOP)
    tell(process)
    wait_until(lambda: os.readlink(f"/proc/{process.pid}/exe").endswith("later"), "the exec")
    os.kill(recording.pid, signal.SIGCONT)
    burn(process.pid, 1)
    profile = recording.stop()

    assert_balanced(profile)
    later = profile.where(thread="later")
    assert later.share(lambda sample: "later_work" in sample.user) > 0.97, profile.describe()
    assert {sample.labels["service_name"] for sample in later.under("later_work")} == {"later"}
    assert not any(sample.chain("lifetimes") for sample in later)
    assert not any(sample.chain("later") for sample in profile.where(thread="lifetimes"))


@pytest.mark.alone
def test_ticks_that_the_kernel_suppresses_are_stated(build, record):
    profile = record("--", build("map_updates.c", "-lbpf"), 1)
    gap = int(profile.comments[-1].removeprefix("ticks that the kernel suppressed: "))
    missing = 999 * float(profile.stdout) - profile.total
    assert missing > 200, "the kernel let the ticks through"
    due = 999 * os.cpu_count() * profile.message.duration_nanos / 1e9
    assert 0.95 * missing < gap < 1.01 * due - profile.total
