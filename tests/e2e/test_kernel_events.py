"""Profiles of system calls, page faults and perf events."""

import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from amounts import amount, having, notes, stacks
from harness import OWN_PID_NAMESPACE, ROOMY, WICK, read_each, run, wait_until
from views import as_json, printed

# Each CPU has a budget of samples, so a bound on them needs the work to stay on one.
ON_ONE_CPU = ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
HAS_PMU = any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles"))


@pytest.fixture(scope="module")
def program(build):
    return build("kernel_events.c")


def test_calls_and_time_by_system_call(record, program):
    profile = record(
        "--profile", "syscall", *ROOMY, "--", *ON_ONE_CPU, program, "calls", 200, frequency=249
    )
    assert profile.types == [("calls", "count"), ("syscall", "nanoseconds")]
    often = profile.where(syscall="getppid")
    assert amount(often, "calls", "call_often") == pytest.approx(200_000, rel=0.15)
    assert profile.stated("taken") < 40_000
    sleeps = profile.where(syscall="clock_nanosleep").under("sleep_briefly")
    assert amount(sleeps, "calls") == pytest.approx(200, rel=0.25)
    assert amount(sleeps, "syscall") == pytest.approx(int(profile.stdout), rel=0.25)
    assert {sample.user[0] for sample in sleeps} == {"_start"}


@pytest.mark.parametrize("types", ["syscall", "cpu,syscall"])
def test_margins_rest_on_the_calls_that_were_sampled(program, tmp_path, types):
    path = tmp_path / "calls.pb.gz"
    printed("record", "--profile", types, "-o", path, "--", program, "calls", 200)
    report = as_json("report", path, "--sample-type", "calls")
    taken = max(map(int, re.findall(r"samples: (\d+) taken", " ".join(report["comments"]))))
    assert taken < report["total"] / 5
    assert taken / 10 < report["samples"] < 2 * taken


def test_rare_system_calls_are_all_counted(record):
    script = "for i in 1 2 3 4 5 6 7; do cd /; done"
    profile = record("--profile", "syscall", "--", "sh", "-c", script)
    assert amount(profile.where(syscall="chdir"), "calls") == 7
    assert profile.stated("lost") == 0


def held_in_the_kernel(pid):
    """The names of a process's BPF programs and maps."""
    infos = "".join(read_each(Path(f"/proc/{pid}/fdinfo").iterdir()))
    return {
        json.loads(run("bpftool", "--json", kind, "show", "id", number).stdout)["name"]
        for kind, number in set(re.findall(r"^(prog|map)_id:\s+(\d+)", infos, re.M))
    }


def test_a_type_that_is_off_has_no_program_and_no_map(start_record, spawn):
    """The names come from the source, so one that a trigger forgets to list is found."""
    source = Path(__file__).parents[2] / "bpf"
    files = ["offcpu", "wait_sweep", "lock", "syscall", "perf_event", "heap"]
    text = "".join((source / f"{name}.h").read_text() for name in files)
    declared = re.findall(r'^SEC\(.*\nint (\w+)|^MAP\((\w+)|(\w+) SEC\("\.maps', text, re.M)
    optional = {"".join(groups)[:15] for groups in declared}
    target = spawn("sleep", 1000).pid

    def held(*flags):
        recording = start_record(*flags, "-p", target)
        return {name[:15] for name in held_in_the_kernel(recording.process.pid)}

    assert held("--profile", "cpu") & optional == set()
    everything = held("--profile", "offcpu,lock,syscall,faults,heap", "--event", "cs")
    assert len(everything & optional) > 30


def test_threads_that_are_no_targets_take_no_room_from_those_that_are(start_record, spawn, build):
    script = "read -r _; (for i in 1 2 3 4 5 6 7; do cd /; done); :"
    shell = spawn("sh", "-c", script, stdin=subprocess.PIPE)
    recording = start_record("--profile", "syscall", "--max-threads", 16, "-p", shell.pid)
    crowd = spawn(build("waits.c"), "stuck", 40)
    wait_until(lambda: len(os.listdir(f"/proc/{crowd.pid}/task")) == 46, "the crowd")
    shell.communicate("\n")
    profile = recording.wait()
    assert amount(profile.where(syscall="chdir"), "calls") == 7
    assert profile.stated("lost") == 0


@pytest.mark.skipif(run("uname", "-m").stdout != "x86_64\n", reason="it builds for i386")
def test_the_calls_of_a_32_bit_program_have_their_own_names(record, build):
    profile = record("--profile", "syscall", "--", build("kernel_events.c", "-m32"), "calls", 1)
    assert amount(profile.where(syscall="getppid"), "calls") == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("kind", ["syscall", "heap"])
def test_a_type_that_slows_its_targets_needs_one(kind, tmp_path):
    command = [WICK, "record", "--profile", kind, "-d", "1s", "-o", tmp_path / "out.pb.gz"]
    result = run(*OWN_PID_NAMESPACE, *command)
    assert result.returncode == 1
    assert f"--profile {kind} slows what it watches, so it needs a target" in result.stderr


@pytest.mark.parametrize("kind", ["syscall", "heap"])
def test_a_rule_that_drops_a_few_processes_names_no_target(kind, spawn, tmp_path):
    config, log = tmp_path / "wick.yaml", tmp_path / "log"
    drop = {"source_labels": ["namespace"], "regex": "kube-system", "action": "drop"}
    config.write_text(json.dumps({"profile": ["cpu", kind], "relabel_configs": [drop]}))
    command = [WICK, "agent", "--config", config, "--listen", "off", "--data-dir", tmp_path]
    with log.open("w") as stderr:
        assert spawn(*OWN_PID_NAMESPACE, *command, stderr=stderr).wait(60) == 1
    assert "so it needs a target" in log.read_text()


@pytest.mark.parametrize("kind", ["syscall", "heap"])
def test_a_reload_that_takes_the_target_away_is_refused(kind, spawn, tmp_path):
    config, log = tmp_path / "wick.yaml", tmp_path / "log"
    config.write_text(json.dumps({"profile": kind, "match": 'comm="api"'}))
    command = [WICK, "agent", "--config", config, "--listen", "off", "--data-dir", tmp_path]
    with log.open("w") as stderr:
        parent = spawn(*OWN_PID_NAMESPACE, *command, stderr=stderr).pid
    wait_until(lambda: "sampling at" in log.read_text(), "the agent")
    agent = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())

    def reload(settings, answer):
        config.write_text(json.dumps(settings))
        os.kill(agent, signal.SIGHUP)
        wait_until(lambda: answer in log.read_text(), answer)

    # The list of types takes a restart, so leaving the type out as well does not help.
    reload({"profile": "cpu"}, "was not reloaded, so the old settings stay")
    assert f"--profile {kind} slows what it watches, so it needs a target" in log.read_text()
    reload({"profile": kind, "match": 'comm="web"'}, f"reloaded {config}")


@pytest.mark.parametrize(("frequency", "margin"), [(999, 0.15), (199, 0.4)])
def test_faults_by_stack(record, program, frequency, margin):
    arguments = ["--profile", "faults", *ROOMY, "--", *ON_ONE_CPU]
    profile = record(*arguments, program, "faults", 150, frequency=frequency)
    assert profile.types == [("faults", "count")]
    assert amount(profile, "faults", "touch_much") == pytest.approx(45_000, rel=margin)
    assert amount(profile, "faults", "touch_little") == pytest.approx(15_000, rel=1.5 * margin)
    assert profile.stated("taken") < 20 * frequency
    assert {sample.cut for sample in profile.under("touch_much")} == {None}


def test_few_faults_are_counted_exactly(record, program):
    profile = record("--profile", "faults", "--", program, "faults", 2)
    # Each function may also be the first to touch its own code, or a page of the stack.
    assert 600 <= amount(profile, "faults", "touch_much") <= 620, stacks(profile, "faults")
    assert 200 <= amount(profile, "faults", "touch_little") <= 210


def test_faults_that_the_kernel_takes_for_a_program_have_both_stacks(record):
    size = 500 * resource.getpagesize()
    command = ["dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", "count=1"]
    profile = record("--profile", "faults", "--", *command)
    reads = profile.where(lambda sample: "vfs_read" in sample.kernel and sample.user)
    assert amount(reads, "faults") >= 490, stacks(profile, "faults")


def test_a_software_event(record, program):
    profile = record("--event", "context-switches", "--", program, "calls", 100)
    assert profile.types == [("events", "count")]
    assert "the events are context-switches" in notes(profile)
    assert amount(profile, "events", "sleep_briefly") == pytest.approx(100, abs=15)


def test_an_event_whose_rate_the_kernel_steers_beside_cpu_time(record, build):
    profile = record("--profile", "cpu", "--event", "cpu-clock", "--", build("split.c"), 0.5)
    assert amount(profile, "events") == pytest.approx(amount(profile, "cpu"), rel=0.2)
    assert all(not sample.cut for sample in having(profile, "events").under("main"))


def test_a_hardware_event_counts_or_says_that_there_is_no_pmu(start_record, build):
    recording = start_record("--event", "instructions", "--", build("split.c"), 0.2)
    if HAS_PMU:
        assert amount(recording.wait(), "events", "main") > 1e6
    else:
        assert recording.process.wait() == 1
        assert "cannot count instructions: it has no PMU" in recording.log.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--event", "cylces"], '"cylces" is not an event that wick knows'),
        (["--event", "sched:sched_switch"], "it takes no tracepoints or modifiers"),
        (["--event", "nounit/cycles/"], "is not UNIT/EVENT/"),
        (["--event", "cs", "--event", "faults"], "one run takes one event"),
        (["--heap-sample", "0"], "--heap-sample"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run(WICK, "record", *arguments, "--", "true")
    assert result.returncode == 2
    assert message in result.stderr
