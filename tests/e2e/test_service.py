"""The agent as a service: what it tells systemd, and the privileges that it needs and keeps."""

import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from harness import WICK, read_each, run, wait_until
from pprof import Profile
from stored_history import read_slices

MINIMUM = {"bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog"}
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
GIVEN = MINIMUM | ({"sys_admin"} if PARANOID else set())
AGENT_USER, OTHER_USER = 61071, 61072


def as_user(user, capabilities=()):
    listed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    sets = [f"--{kind}={listed}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *sets]


def thread_states(pid):
    statuses = read_each(task / "status" for task in Path(f"/proc/{pid}/task").iterdir())
    return [dict(re.findall(r"(\w+):\t(.*)", status)) for status in statuses]


def capability_names(mask):
    return set(re.findall(r"cap_(\w+)", run("capsh", f"--decode={mask}").stdout))


@pytest.fixture
def folder():
    """One that other users can enter, unlike pytest's, with a copy of wick."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        shutil.copy(WICK, name)
        yield Path(name)


@pytest.fixture
def start_agent(spawn, folder):
    agents = []

    def start(target, *flags, prefix=(), **variables):
        log = folder / "log"
        command = [*prefix, folder / "wick", "agent", "--pid", target.pid, "--interval", "200ms"]
        command += ["-F", "499", "--data-dir", folder / "data", "--cache-dir", folder / "cache"]
        with log.open("w") as stderr:
            environment = {**os.environ, **variables}
            agent = spawn(*command, "--listen", "off", *flags, stderr=stderr, env=environment)
        agents.append(agent)
        agent.log = log.read_text
        wait_until(lambda: "samples in" in agent.log() or agent.poll() is not None, "a window")
        return agent

    yield start
    # They write to the folder, which goes before `spawn` ends them.
    for agent in agents:
        agent.kill()
        agent.wait()


@pytest.fixture
def hidden_work(spawn, build, folder):
    """Another user's program, which only that user may read and which is deleted as it runs."""
    program = Path(shutil.copy(build("in_kernel.c"), folder))
    shutil.chown(program, OTHER_USER)
    program.chmod(0o700)
    process = spawn(*as_user(OTHER_USER), program, 600)
    wait_until(lambda: Path(f"/proc/{process.pid}/exe").resolve() == program, "the program")
    program.unlink()
    return process


def wait_for_named_stacks(folder):
    def named():
        kept = folder / "kept.pb.gz"
        if run(WICK, "query", "--data-dir", folder / "data", "-o", kept).returncode:
            return None
        samples = Profile.read(kept)
        return samples.under("read_noise").where(lambda s: not s.cut and "vfs_read" in s.kernel)

    wait_until(named, "whole stacks with user and kernel names")


def test_the_documented_capabilities_are_enough(start_agent, hidden_work, folder):
    agent = start_agent(hidden_work, prefix=as_user(AGENT_USER, GIVEN))
    assert agent.poll() is None, agent.log()
    wait_for_named_stacks(folder)
    assert "CAP_" not in agent.log()


def test_root_becomes_the_user_and_every_thread_keeps_only_what_it_uses(
    start_agent, hidden_work, folder
):
    agent = start_agent(hidden_work, "--user", AGENT_USER)
    wait_for_named_stacks(folder)
    states = thread_states(agent.pid)
    assert len(states) > 1
    for state in states:
        assert set(state["Uid"].split() + state["Gid"].split()) == {str(AGENT_USER)}
        assert capability_names(state["CapPrm"]) - {"ipc_lock", "net_bind_service"} == MINIMUM
        assert int(state["CapAmb"], 16) == int(state["CapInh"], 16) == 0
        assert (state["NoNewPrivs"], state["Seccomp"]) == ("1", "2")


def test_every_profile_type_works_once_root_is_given_up(start_agent, spawn, folder):
    script = "import time\nwhile True: bytearray(64 << 20); time.sleep(0.05)"
    target = spawn(*as_user(OTHER_USER), "/usr/bin/python3", "-c", script)
    types = ["cpu", "offcpu", "wall", "syscall", "faults", "heap"]
    flags = ["--profile", ",".join([*types, "lock"]), "--event", "context-switches"]
    agent = start_agent(target, "--user", AGENT_USER, "-F", 19, *flags)

    def types_with_python_frames():
        assert agent.poll() is None, agent.log()
        windows = read_slices(folder / "data")
        return {w.type for w in windows if any("<module>" in stack for stack in w.stacks)}

    wait_until(lambda: types_with_python_frames() >= {*types, "event"}, "stacks of every type")


def test_root_gives_up_administration(start_agent, hidden_work):
    for state in thread_states(start_agent(hidden_work).pid):
        kept = capability_names(state["CapPrm"])
        assert kept >= MINIMUM | {"setuid"}
        assert not kept & {"sys_admin", "sys_module", "sys_resource", "net_admin", "sys_rawio"}


def test_sys_admin_stays_where_it_stands_in_for_newer_capabilities(
    start_agent, hidden_work, folder
):
    old = {"sys_admin", "sys_ptrace", "dac_read_search", "syslog"}
    agent = start_agent(hidden_work, prefix=as_user(AGENT_USER, old))
    wait_for_named_stacks(folder)
    assert capability_names(thread_states(agent.pid)[0]["CapPrm"]) == old


@pytest.mark.skipif(PARANOID, reason="CAP_SYS_ADMIN, which this host needs, stands in for others")
@pytest.mark.parametrize("missing", sorted(MINIMUM - {"bpf", "perfmon"}))
def test_each_capability_is_needed_for_some_names(hidden_work, folder, missing):
    wick = [*as_user(AGENT_USER, MINIMUM - {missing}), folder / "wick", "record", "-F", "999"]
    output = folder / "profile.pb.gz"
    result = run(*wick, "-p", hidden_work.pid, "-d", "500ms", "--cache-dir", "off", "-o", output)
    assert f"CAP_{missing.upper()}" in result.stderr
    profile = Profile.read(output)
    assert profile.total > 0
    assert bool(profile.under("read_noise")) == (missing == "syslog")
    assert any("vfs_read" in sample.kernel for sample in profile) == (missing != "syslog")


@pytest.mark.parametrize("missing", sorted(MINIMUM))
def test_check_names_the_one_missing_capability(folder, missing):
    result = run(*as_user(AGENT_USER, MINIMUM - {missing}), folder / "wick", "check")
    named = set(re.findall(r"CAP_\w+", result.stdout + result.stderr))
    refused_events = PARANOID and missing not in ("bpf", "perfmon")
    assert named == {"CAP_SYS_ADMIN" if refused_events else f"CAP_{missing.upper()}"}
    assert result.returncode == int(refused_events or missing in ("bpf", "perfmon"))


@pytest.mark.parametrize(
    ("user", "prefix", "message"),
    [
        ("no-such-user", [], 'there is no user "no-such-user"'),
        (OTHER_USER, as_user(AGENT_USER, GIVEN), "with CAP_SETUID and CAP_SETGID"),
    ],
)
def test_a_user_that_cannot_be_had_is_refused(start_agent, spawn, user, prefix, message):
    agent = start_agent(spawn("sleep", 600), "--user", user, prefix=prefix)
    assert agent.wait(60) == 1
    assert message in agent.log()


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_each_stage(start_agent, spawn, folder, abstract):
    path = f"{folder}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + path if abstract else path)
        manager.settimeout(60)

        def hear(start):
            heard = [manager.recv(4096).decode()]
            while not heard[-1].startswith(start):
                heard.append(manager.recv(4096).decode())
            return heard

        variables = {"NOTIFY_SOCKET": "@" + path if abstract else path, "WATCHDOG_USEC": "400000"}
        agent = start_agent(spawn("sleep", 600), **variables)
        assert hear("READY=1") == ["READY=1"]
        assert re.fullmatch(r"STATUS=\d+ samples in the last window, 0 lost", hear("STATUS")[-1])
        for _ in range(3):
            hear("WATCHDOG=1")
        agent.send_signal(signal.SIGTERM)
        hear("STOPPING=1")
        assert agent.wait(60) == 0


def test_a_manager_that_is_gone_stops_nothing(start_agent, spawn, folder):
    agent = start_agent(spawn("sleep", 600), NOTIFY_SOCKET=f"{folder}/nobody")
    assert agent.poll() is None
    assert "cannot reach the service manager" in agent.log()
