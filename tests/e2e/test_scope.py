"""Who is profiled, and who never is."""

import shlex
import shutil
import subprocess

import pytest

from containers import cgroup_mounts, in_cgroup, labelling_hierarchy, make_bundle, new_cgroup
from harness import OWN_PID_NAMESPACE, burn, tell


def services(profile):
    return {sample.labels["service_name"] for sample in profile}


def test_a_pid_includes_old_new_and_orphaned_descendants(spawn, start_record, worker):
    bystander = spawn(worker("bystander"), 30)
    script = f"{worker('old')} 30 & echo $!; read go; ({worker('orphan')} 30 & echo $!); read end"
    shell = spawn("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    old = int(shell.stdout.readline())
    recording = start_record("--pid", shell.pid)
    tell(shell)
    for pid in (int(shell.stdout.readline()), old, bystander.pid):
        burn(pid, 0.2)
    profile = recording.stop()
    assert profile.under("old_work").total > 100
    assert profile.under("orphan_work").total > 100
    assert services(profile) <= {"sh", "old", "orphan"}


def test_recording_ends_with_its_processes(spawn, start_record, worker):
    script = f"read go; exec {worker('busy')} 0.3"
    target = spawn("sh", "-c", script, stdin=subprocess.PIPE)
    recording = start_record("--pid", target.pid)
    target.communicate("\n")
    recording.wait().under("busy_work").expect_seconds(0.3, abs=0.06)


@pytest.mark.parametrize("kind", ["cgroup2", "cgroup"])
def test_a_cgroup_includes_those_below_it(spawn, start_record, worker, kind):
    mounts = [path for each, path in cgroup_mounts() if each == kind]
    mounts = [path for path in mounts if kind == "cgroup2" or path.name == "pids"]
    if not mounts:
        pytest.skip(f"this host mounts no {kind} hierarchy")
    with new_cgroup(mounts[0]) as top, new_cgroup(top) as below, new_cgroup(mounts[0]) as beside:
        running = [spawn(*in_cgroup(top), worker("top"), 30)]
        running.append(spawn(*in_cgroup(beside), worker("beside"), 30))
        recording = start_record("--cgroup", top)
        running.append(spawn(*in_cgroup(below), worker("below"), 30))
        for process in running:
            burn(process.pid, 0.2)
        profile = recording.stop()
    assert profile.under("top_work").total > 100
    assert profile.under("below_work").total > 100
    assert services(profile) <= {"sh", "top", "below"}


def test_nothing_leaks_into_a_pid_namespace(spawn, record, worker, tmp_path):
    secret = worker("outsider")
    spawn(secret, 30)
    spawn("sh", "-c", f"for i in $(seq 2000); do {secret} 0.005; done")
    # Another namespace has the same small pids as ours.
    spawn(*OWN_PID_NAMESPACE, "sh", "-c", f"for i in $(seq 2000); do {secret} 0.005; done")
    nested = shlex.join([*OWN_PID_NAMESPACE, *OWN_PID_NAMESPACE, str(worker("nested")), "0.3"])
    script = f'({worker("inside")} 0.3; {nested}; kill -INT $$) & exec "$@" --log-level debug'
    gate = f'until grep -q "sampling at" {tmp_path}/*.log; do sleep 0.05; done'
    script = script.replace("(", f"({gate}; ", 1)

    profile = record(prefix=[*OWN_PID_NAMESPACE, "sh", "-c", script, "sh"])

    for name in ("inside", "nested"):
        own = profile.under(f"{name}_work")
        own.expect_seconds(0.3, abs=0.08)
        assert own.whole_share == 1
        assert services(own) == {name}
    assert not any("outsider" in text for text in [*profile.strings, profile.log])
    assert "kernel" not in services(profile)
    assert len({s.labels["pid"] for s in profile.where(lambda s: "enter" in s.user)}) == 2


def test_containers_are_read_through_their_own_roots(record, worker, tmp_path):
    commands = []
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        bundle = make_bundle(tmp_path / name, {"/app/server": worker(name)}, "/app/server 0.6")
        commands.append(shlex.join(map(str, bundle)))
    profile = record("--", "sh", "-c", f"{commands[0]} & {commands[1]}; wait")

    servers = profile.where(service_name="server")
    assert servers.whole_share > 0.99, servers.describe_cut()
    pids = [{s.labels["pid"] for s in servers.under(f"{n}_work")} for n in ("first", "second")]
    assert len(pids[0]) == len(pids[1]) == 1 and pids[0] != pids[1]
    assert servers.share(lambda s: {"first_work", "second_work"} & set(s.user)) > 0.97


def test_a_container_that_ends_before_its_labels_come_keeps_its_names(record, worker, tmp_path):
    # No runtime has files for this id, so its samples wait for longer than the program is there.
    program = shutil.copy(worker("brief"), tmp_path)
    with (
        new_cgroup(labelling_hierarchy()) as top,
        new_cgroup(top, f"docker-{'7a' * 32}.scope") as container,
    ):
        script = f"{shlex.join(in_cgroup(container))} {program} 0.6; rm {program}"
        profile = record("--host-root", tmp_path, "--", "sh", "-c", script)
    profile.under("brief_work").expect_seconds(0.6, rel=0.1)


def test_a_time_namespace_changes_nothing(record, worker):
    shifted = ["unshare", "--time", "--monotonic", "100000", "--fork"]
    profile = record("--", worker("busy"), 0.5, prefix=shifted)
    profile.under("busy_work").expect_seconds(0.5, abs=0.08)
    assert profile.whole_share > 0.99


def test_a_program_that_runs_itself_again_keeps_its_name(record, worker):
    profile = record("--", worker("busy"), 0.01, "/proc/self/exe", 0.2).under("busy_work")
    assert services(profile) == {"busy"}
    assert profile.where(comm="exe").total > 100


def test_a_long_name_is_not_cut_to_the_kernels_fifteen_bytes(spawn, start_record, worker):
    name = "a_service_with_a_long_name"
    process = spawn(worker(name), 30)
    recording = start_record("--pid", process.pid)
    burn(process.pid, 0.1)
    profile = recording.stop()
    assert services(profile) == {name}
    assert {sample.labels["comm"] for sample in profile} == {name[:15]}
