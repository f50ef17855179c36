"""Off-CPU and wall profiles, against what the programs measured themselves."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from containers import cgroup_mounts, in_cgroup, new_cgroup
from harness import WICK, WORKLOADS, read_each, run, wait_until

PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="session")
def waits(build):
    return build("waits.c")


def measured(output):
    """Seconds by name, summed over the threads."""
    sums = Counter()
    for line in output.splitlines():
        name, value = line.split()
        sums[name] += float(value)
    return sums


def seconds(samples, kind="offcpu"):
    return sum(sample.values[kind] for sample in samples) / 1e9


def states(samples, kind="offcpu"):
    """The share of each state."""
    names = {sample.labels["state"] for sample in samples if sample.values[kind]}
    total = seconds(samples, kind)
    return Counter({name: seconds(samples.where(state=name), kind) / total for name in names})


def blocked_state(samples):
    """The one that all but a trace of the time outside the run queue has."""
    blocked = samples.where(lambda s: s.labels.get("state") != "runnable")
    shares = states(blocked)
    ((name, share),) = shares.most_common(1)
    assert share > 0.9, shares
    return name


def wait_until_asleep(pid, nr_threads):
    def are_asleep():
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        calls = [(task / "syscall").read_text().split()[0] for task in tasks]
        return len(calls) == nr_threads and "running" not in calls

    for _ in range(3):
        wait_until(are_asleep, "every thread to block")
        time.sleep(0.02)


@pytest.fixture
def stuck(spawn, waits):
    process = spawn(waits, "stuck", 40)
    wait_until_asleep(process.pid, 46)
    return process


@pytest.mark.parametrize("frequency", [97, 999])
def test_known_waits_and_wall_time(record, waits, frequency):
    """At either rate, and with most short sleeps not sampled."""
    length = 3 if frequency < 100 else 1.5
    profile = record("--profile", "offcpu,wall", "--", waits, "known", length, frequency=frequency)
    truth = measured(profile.stdout)
    assert profile.types == [("offcpu", "nanoseconds"), ("wall", "nanoseconds")]
    expected = {
        "long_sleep": "sleep",
        "short_sleep": "sleep",
        "pipe_wait": "pipe",
        "socket_wait": "network",
    }
    for function in [*expected, "first_spin", "second_spin"]:
        # On a loaded machine one function can be left with only a few periods.
        margin = max(0.1 * truth[function], 5 / frequency)
        # The program takes what a hypervisor steals from it for a wait.
        near = pytest.approx(truth[function], abs=margin + profile.stolen)
        assert seconds(profile.under(function)) == near, function
    for function, state in expected.items():
        assert blocked_state(profile.under(function)) == state
    assert states(profile.under("first_spin"))["runnable"] > 0.95
    assert states(profile.under("first_spin"), "wall")["running"] > 0

    for thread in ("sleeper", "pipe_reader", "socket_reader", "first_spinner", "second_spinner"):
        # Ticks find a thread's running time only give or take their number's square root.
        ticks = seconds(profile.where(thread=thread, state="running"), "wall") * frequency
        margin = max(0.05 * truth[thread], 4 * ticks**0.5 / frequency)
        near = pytest.approx(truth[thread], abs=margin + profile.suppressed)
        assert seconds(profile.where(thread=thread), "wall") == near, thread
    assert seconds(profile.where(lambda sample: sample.cut)) < 0.02 * seconds(profile)
    assert profile.stated("lost") == 0


def test_one_stall_among_many_short_waits_is_exact(record, waits):
    profile = record("--profile", "offcpu", "--", waits, "stall", 3000, frequency=19)
    truth = measured(profile.stdout)["long_stall"]
    assert seconds(profile.under("long_stall")) == pytest.approx(truth, rel=0.05)
    assert "tick" not in "".join(profile.comments)


def test_a_thread_that_wakes_on_another_cpu_is_not_lost(record, waits):
    profile = record("--profile", "offcpu", "--", waits, "hop", 1)
    truth = measured(profile.stdout)["pipe_wait"]
    assert seconds(profile.under("pipe_wait")) == pytest.approx(truth, rel=0.05)


def test_totals_hold_when_too_many_threads_wake_to_sample_all(record, waits):
    profile = record("--profile", "offcpu", "--", waits, "crowd", 100, frequency=19)
    truth = measured(profile.stdout)["crowd_sleep"]
    assert seconds(profile.under("run_part")) == pytest.approx(truth, rel=0.1)
    if os.cpu_count() <= 2:
        assert profile.stated("taken") < truth * 19 / 2


def test_threads_that_were_blocked_all_along_have_stacks_and_states(record, stuck):
    profile = record("--profile", "offcpu", "-d", "300ms", "-p", stuck.pid)
    length = profile.message.duration_nanos / 1e9
    expected = {
        "stuck_on_mutex": "lock",
        "stuck_on_rwlock": "lock",
        "idle_in_pool": "condition",
        "idle_in_poll": "poll",
        "wait_for_child": "child",
        "socket_wait": "network",
        "pause": "sleep",
    }
    for function, state in expected.items():
        samples = profile.under(function)
        assert set(states(samples)) == {state}, function
        each = seconds(samples) / (40 if function == "idle_in_pool" else 1)
        assert each == pytest.approx(length, rel=0.05, abs=0.1)
        assert all(sample.kernel and not sample.cut for sample in samples)
    assert profile.stated("taken") == profile.stated("delivered") == 47


def test_a_recording_that_ends_with_a_window_keeps_its_stacks(record, stuck, tmp_path):
    """Its windows last 5 s, and this one's files have yet to be indexed when both end."""
    profile = record("--profile", "wall", "-d", "5s", "--cache-dir", tmp_path, "-p", stuck.pid)
    assert not profile.where(lambda sample: sample.cut)
    length = profile.message.duration_nanos / 1e9
    assert seconds(profile.under("stuck_on_mutex"), "wall") == pytest.approx(length, rel=0.05)


def test_idle_pools_can_be_left_out(record, stuck):
    def threads(*flags):
        profile = record("--profile", "wall", "-d", "100ms", "-p", stuck.pid, *flags)
        return {sample.labels["thread"] for sample in profile}

    assert threads("--skip-idle-threads") == {"stuck_on_mutex", "stuck_on_rwlock"}
    assert threads("--skip-states", "condition,poll", "--skip-states", "lock") == {
        "waits",
        "wait_for_child",
        "socket_wait",
    }


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_waits_that_only_look_like_a_mutex_are_conditions(record, build, compiler):
    """musl's conditions and joins wait on a 2, as glibc's mutex does, and so may a barrier."""
    program = build("locks.c", compiler=compiler)
    profile = record("--profile", "offcpu", "--", program, "mutex", 3, 100_000)
    assert blocked_state(profile.under("wait_for_lock")) == "lock"
    for idler in ["idle_on_condition", "idle_on_semaphore", "idle_on_barrier", "idle_in_join"]:
        assert blocked_state(profile.under(idler)) == "condition", idler


def test_a_command_is_not_charged_for_the_time_that_wick_held_it_back(record):
    """Setting the probes of a heap profile makes that long."""
    profile = record("--profile", "offcpu,heap", "--", "sleep", 0.05)
    assert seconds(profile.where(comm="sleep", state="sleep")) > 0.04
    assert seconds(profile.where(state="network")) == 0


def test_a_command_that_hangs_until_it_is_ended_shows_where(record, waits):
    profile = record("--profile", "wall", "-d", "1s", "--", waits, "stuck", 1)
    samples = profile.under("stuck_on_mutex").where(state="lock")
    assert 0.3 < seconds(samples, "wall") < profile.message.duration_nanos / 1e9 + 0.2


def test_a_python_thread_that_was_blocked_all_along_has_python_frames(record, spawn):
    script = (
        "import time\ndef inner(): print(flush=True); time.sleep(99)\ndef outer(): inner()\nouter()"
    )
    process = spawn(PYTHON, "-c", script, stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until_asleep(process.pid, 1)
    (sample,) = record("--profile", "offcpu", "-d", "100ms", "-p", process.pid)
    assert "<module> outer inner" in " ".join(sample.user) and not sample.cut


def test_reading_a_blocked_thread_does_not_wake_it(record, stuck):
    def switches():
        tasks = sorted(Path(f"/proc/{stuck.pid}/task").iterdir())
        return [re.findall(r"ctxt_switches:\s+(\d+)", (t / "status").read_text()) for t in tasks]

    before = switches()
    assert record("--profile", "wall", "-d", "100ms", "-p", stuck.pid).under("idle_in_pool")
    assert switches() == before


def test_a_busy_program_in_a_strict_sandbox_survives(record, waits):
    """The command fails unless its child ends well."""
    profile = record("--profile", "wall", "--", waits, "sandboxed", 0.5)
    assert len({sample.labels["pid"] for sample in profile.under("main")}) == 2


def test_go_threads_have_whole_stacks_while_goroutines_move(record, tmp_path):
    program = tmp_path / "waiting"
    result = run("go", "build", "-o", program, WORKLOADS / "waiting.go")
    assert result.returncode == 0, result.stderr
    profile = record("--profile", "offcpu", "--", program)
    assert profile.stdout == "ok\n"
    assert blocked_state(profile.under("main.blockedRead")) == "pipe"
    assert blocked_state(profile.under("main.descend").under("main.nap")) == "sleep"
    assert seconds(profile.where(lambda sample: sample.cut)) < 0.05 * seconds(profile)


def test_a_stopped_process_says_so(record, spawn, waits):
    process = spawn(waits, "spin", 99)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    assert (
        blocked_state(record("--profile", "offcpu", "-d", "100ms", "-p", process.pid)) == "stopped"
    )


def test_waiting_for_the_disk(record, waits, tmp_path):
    if run("stat", "-fc", "%T", tmp_path).stdout.strip() in ("tmpfs", "v9fs"):
        pytest.skip("the temporary folder is on no disk")
    profile = record("--profile", "offcpu", "--", waits, "disk", 0.7, cwd=tmp_path)
    assert blocked_state(profile.under("write_through")) == "disk"


def test_a_cpu_quota_is_told_from_a_busy_cpu(record, waits):
    for _, mount in cgroup_mounts():
        controllers = mount / "cgroup.subtree_control"
        if (mount / "cpu.cfs_quota_us").exists():
            setting, quota = "cpu.cfs_quota_us", "2000"
            break
        if controllers.exists() and "cpu" in controllers.read_text().split():
            setting, quota = "cpu.max", "2000 100000"
            break
    else:
        pytest.skip("no cgroup hierarchy has the cpu controller")
    with new_cgroup(mount) as cgroup:
        (cgroup / setting).write_text(quota)
        profile = record("--profile", "offcpu", "--", *in_cgroup(cgroup), waits, "spin", 1)
    samples = profile.under("first_spin")
    assert seconds(samples) == pytest.approx(measured(profile.stdout)["first_spin"], rel=0.1)
    assert states(samples)["throttled"] > 0.7


def test_each_target_gets_the_types_that_name_it(record, build, waits):
    other = build("waits.c", name="other")
    script = f"{waits} known 0.5 & {other} known 0.5; wait"
    types = 'cpu{comm!="waits"},offcpu{comm=~"wai}?ts",thread="sleeper"},wall{comm="other"}'
    profile = record("--profile", types, "--", "sh", "-c", script)

    def having(kind, label="comm"):
        return {sample.labels[label] for sample in profile if sample.values[kind]}

    assert "other" in having("cpu") and "waits" not in having("cpu")
    assert having("offcpu") == {"waits"} and having("offcpu", "thread") == {"sleeper"}
    assert having("wall") == {"other"}
    assert profile.strings[profile.message.default_sample_type] == "cpu"


def test_threads_beyond_the_table_are_reported(record, waits):
    script = f"{waits} stuck 20 & {waits} spin 0.3; kill $!"
    profile = record("--profile", "cpu,offcpu", "--max-threads", 16, "--", "sh", "-c", script)
    assert "raise --max-threads" in profile.log
    assert re.search(r"waits that were not timed: [1-9]", "\n".join(profile.comments))


def test_a_type_that_is_off_loads_nothing(start_record, stuck):
    def loaded(types):
        recording = start_record("--profile", types, "-p", stuck.pid)
        infos = "".join(read_each(Path(f"/proc/{recording.pid}/fdinfo").iterdir()))
        recording.process.kill()
        return Counter(re.findall(r"^(?:map|prog)_type:.*|^tp_name:.*", infos, re.MULTILINE))

    only_offcpu, only_cpu = loaded("offcpu"), loaded("cpu")
    perf_program, switch, ring = "prog_type:\t7", "tp_name:\tsched_switch", "map_type:\t27"
    assert [only_cpu[each] for each in (perf_program, switch, ring)] == [1, 0, 1]
    assert [only_offcpu[each] for each in (perf_program, switch, ring)] == [0, 1, 5]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--profile", "cpu,sleep"], '"sleep" is not known'),
        (["--profile", ","], "is not known"),
        (["--profile", 'wall{comm="x"'], "the targets of wall"),
        (["--profile", 'wall{state!="poll"}'], "use --skip-states"),
        (["--skip-states", "poll,idle"], '"idle" is not known'),
    ],
)
def test_wrong_choices_are_refused(flags, complaint):
    result = run(WICK, "record", *flags, "--", "true")
    assert result.returncode == 2 and complaint in result.stderr


def shares_of(log, name):
    row = re.search(rf"([\d.]+)% +([\d.]+)% +([\d.]+)% +(\d+)  {name} \(", log)
    assert row, log
    return [float(number) for number in row.groups()]


def test_record_closes_with_shares_and_suggests_wall(record, waits):
    profile = record("--profile", "cpu,wall", "--", waits, "spin", 0.5)
    truth = measured(profile.stdout)
    running, runnable, blocked, threads = shares_of(profile.log, "waits")
    if threads == 1:  # Under load the main thread's start can be a fiftieth of the other's time.
        # The kernel counts what a hypervisor steals as neither running nor runnable.
        margin = 15 + 100 * profile.stolen / truth["first_spinner"]
        waited = 100 * truth["first_spin"] / truth["first_spinner"]
        assert runnable == pytest.approx(waited, abs=margin)
        assert blocked < margin
    assert running + runnable + blocked == pytest.approx(100, abs=0.2)
    assert "--profile wall" not in profile.log

    script = "import time\nwhile time.process_time() < 0.1: pass\ntime.sleep(0.7)"
    run(PYTHON, "-c", "pass")  # Or the time to read it from the disk would count as blocked.
    profile = record("--", PYTHON, "-c", script)
    running, _, blocked, threads = shares_of(profile.log, "python3")
    length = profile.message.duration_nanos / 1e9
    assert (running, threads) == (pytest.approx(10 / length, rel=0.4), 1)
    assert blocked == pytest.approx(70 / length, abs=(21 + 100 * profile.stolen) / length)
    assert (
        "python3 waited more than it ran; to see where, record with --profile wall" in profile.log
    )


def test_the_walk_through_names_all_three_faults(record, spawn, tmp_path):
    socket = tmp_path / "redis.sock"
    redis = spawn("redis-server", "--port", 0, "--unixsocket", socket, "--save", "", cwd=tmp_path)
    wait_until(socket.exists, "Redis")
    shop = [PYTHON, WORKLOADS / "shop.py", socket, 3]
    profile = record("--profile", "wall,cpu", "-p", redis.pid, "--", *shop, frequency=499)

    requests = profile.under("handle_request")
    parts = ("read_settings", "find_coupons", "load_cart", "render")
    share = {
        name: seconds(requests.under(name), "wall") / seconds(requests, "wall") for name in parts
    }
    assert min(share, key=share.get) == "render" and sum(share.values()) > 0.9
    assert sorted(share.values())[1] > 0.03, share
    assert "network" not in states(requests.under("read_settings"), "wall")
    assert requests.under("read_settings").under("safe_load")
    # It is in "network", or "runnable" where Redis has taken its CPU.
    assert (
        states(requests.under("find_coupons").under("BasicKeyCommands.keys"), "wall")["running"]
        < 0.3
    )
    assert requests.under("load_cart").under("BasicKeyCommands.get")
    serving = profile.where(pid=str(redis.pid)).where(
        lambda sample: "evalCommand" not in sample.user
    )
    assert serving.under("keysCommand").seconds > 0.3 * serving.seconds

    callees = run(WICK, "report", profile.path, "--calls", "^handle_request$").stdout
    assert all(name in callees for name in parts[:3])
