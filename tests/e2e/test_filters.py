"""--match and the cap on series."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from containers import in_cgroup, labelling_hierarchy, new_cgroup
from harness import OWN_PID_NAMESPACE, WORKLOADS, wait_until


@pytest.fixture
def units():
    """The cgroups of two systemd services."""
    with (
        new_cgroup(labelling_hierarchy()) as top,
        new_cgroup(top, "system.slice") as system,
        new_cgroup(system, "wanted.service") as wanted,
        new_cgroup(system, "private.service") as private,
    ):
        yield wanted, private


def filtered_late(profile):
    return int(re.search(r"(\d+) samples were dropped before the kernel knew", profile.log)[1])


@pytest.fixture
def record_matching(record, tmp_path):
    """Also gives the profile `indexed`: all that the indexer wrote."""

    def run(selector, script):
        flags = ["--match", selector, "--log-level", "debug", "--cache-dir", tmp_path / "cache"]
        profile = record(*flags, "--", "sh", "-c", script)
        files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
        profile.indexed = b"".join(path.read_bytes() for path in files)
        return profile

    return run


def assert_no_trace(profile, name):
    assert not any(text.startswith(name) for text in profile.strings)
    assert f"{name}_work".encode() not in profile.indexed


def test_a_unit_is_followed_across_restarts_and_others_cost_nothing(record_matching, worker, units):
    wanted, private = (shlex.join(in_cgroup(folder)) for folder in units)
    restarts = f"for i in 1 2 3; do {wanted} {worker('wanted')} 0.3; done"
    strangers = f"for i in $(seq 100); do {private} {worker('private')} 0.015; done"
    profile = record_matching('unit="wanted.service"', f"{restarts} & {strangers}; wait")

    assert {(s.labels["unit"], s.labels["service_name"]) for s in profile} == {
        ("wanted.service", "wanted")
    }
    profile.under("wanted_work").expect_seconds(0.9, rel=0.1)
    assert len({sample.labels["pid"] for sample in profile.under("wanted_work")}) == 3
    assert b"wanted_work" in profile.indexed
    assert_no_trace(profile, "private")
    assert profile.stated("taken") == profile.total
    assert filtered_late(profile) < 500, "most of 1,500 samples should be dropped in the kernel"


def test_a_process_is_dropped_by_its_name_until_that_changes(build, record_matching, worker):
    script = f"{worker('private')} 1.5 & {build('lifetimes.c')} renames chosen; wait"
    profile = record_matching('comm=~"cho.*"', script)
    assert profile.under("before_renaming").total == 0
    profile.under("after_renaming").expect_seconds(0.3, rel=0.2)
    assert_no_trace(profile, "private")
    assert filtered_late(profile) < 900


def test_a_thread_can_be_picked(build, record):
    profile = record("--match", 'thread="survivor"', "--", build("lifetimes.c"), "leaderless", 0.4)
    assert {sample.labels["thread"] for sample in profile} == {"survivor"}
    profile.expect_seconds(0.4, rel=0.1)


def test_past_the_cap_new_series_keep_their_time_under_one_name(record, worker, tmp_path):
    script = f"for i in $(seq 12); do ln -s {worker('busy')} job$i; ./job$i 0.05; done"
    profile = record(
        "--max-series", 5, "--", "sh", "-c", script, cwd=tmp_path, prefix=OWN_PID_NAMESPACE
    )
    services = {sample.labels["service_name"] for sample in profile}
    assert len(services) == 6 and "other" in services
    profile.under("busy_work").expect_seconds(0.6, rel=0.15)
    assert "--max-series" in profile.log


def test_a_name_that_was_held_for_a_moment_is_still_filtered(build, record):
    command = [build("lifetimes.c"), "renames", "secret", "second", "third"]
    profile = record("--match", 'comm!="secret"', "--", *command)
    assert profile.under("after_renaming").total <= 1
    profile.where(comm="second").expect_seconds(0.3, rel=0.2)


def test_a_dropped_process_is_sampled_once_it_joins_a_wanted_unit(build, record, units):
    command = [build("lifetimes.c"), "joins", units[0] / "cgroup.procs"]
    profile = record("--match", 'service_name="wanted"', "--", *command)
    profile.expect_seconds(0.4, rel=0.2)


@pytest.mark.parametrize("selector, is_kept", [('namespace!="private"', False), ('pid!="1"', True)])
def test_a_container_whose_files_are_late_is_withheld_only_if_that_matters(
    record, worker, units, tmp_path, selector, is_kept
):
    with new_cgroup(units[0].parent, f"cri-containerd-{'5e' * 32}.scope") as container:
        script = f"{worker('busy')} 0.1; {shlex.join(in_cgroup(container))} {worker('private')} 2.5"
        profile = record("--match", selector, "--host-root", tmp_path, "--", "sh", "-c", script)
    if is_kept:
        profile.under("private_work").expect_seconds(2.5, abs=0.2)
    else:
        assert not profile.under("private_work")
        assert not any(text.startswith("private") for text in profile.strings)
    margin = 0.2 + (0 if is_kept else profile.suppressed + profile.stolen)
    assert profile.stated("lost") / 999 == pytest.approx(2.5 * (not is_kept), abs=margin)


@pytest.fixture(scope="session")
def server(build):
    """Publishes $OTEL_SERVICE_NAME, or else the name checkout."""
    return build("requests/server.c", WORKLOADS / "requests/variable.c", "-rdynamic")


def names_by_unit(profile):
    served = profile.where(lambda sample: "span_id" in sample.labels)
    return {(sample.labels["unit"], sample.labels["service_name"]) for sample in served}


@pytest.mark.parametrize(
    ("selector", "kept"),
    [
        ('service_name!="private"', "shop"),
        ('service_name!="checkout"', "shop"),
        ('service_name=~"shop|checkout",service_name!="private"', "shop"),
        ('service_name="shop"', "shop"),
        ('service_name="wanted"', "wanted"),
    ],
)
def test_either_name_chooses_and_either_name_bars(record_matching, server, units, selector, kept):
    wanted, private = (shlex.join(in_cgroup(folder)) for folder in units)
    script = f"{private} {server} 0.7 & OTEL_SERVICE_NAME=shop {wanted} {server} 0.7; wait"
    assert names_by_unit(record_matching(selector, script)) == {("wanted.service", kept)}


def test_a_barred_unit_is_dropped_whole(record_matching, server, units):
    wanted, private = (shlex.join(in_cgroup(folder)) for folder in units)
    strangers = f"for i in $(seq 100); do {private} {server} 0.012; done"
    profile = record_matching('service_name!="private"', f"{wanted} {server} 0.5; {strangers}")
    assert not profile.where(unit="private.service")
    assert filtered_late(profile) < 700, "most of 1,500 samples should be dropped in the kernel"


def test_a_process_cannot_pass_for_the_kernel(record, server):
    profile = record("--", "env", "OTEL_SERVICE_NAME=kernel", server, 0.5)
    assert {sample.labels["service_name"] for sample in profile.under("work")} == {"server"}


def test_one_unit_cannot_use_up_the_series(start_record, spawn, server, units):
    processes = []
    for number in range(40):
        command = [*in_cgroup(units[0]), "env", f"OTEL_SERVICE_NAME=name{number}", server]
        processes.append(spawn(*command, 1, "blocked", stdout=subprocess.PIPE))
    assert all(process.stdout.readline() == "blocked\n" for process in processes)
    pids = ",".join(str(process.pid) for process in processes)
    profile = start_record("--profile", "wall", "-d", "500ms", "-p", pids).wait()
    for process in processes:
        process.kill()
        process.wait()
    names = {sample.labels["service_name"] for sample in profile}
    assert len(names) == 32 + 1 and "other" in names
    assert len({sample.labels["pid"] for sample in profile}) == 40


@pytest.mark.usefixtures("probed_threads")
def test_a_published_name_chooses_a_heap(start_record, spawn, server):
    """The server allocates a buffer at its end, to print."""
    process = spawn(server, 4, stdout=subprocess.DEVNULL)
    wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1, "the server's threads")
    process.send_signal(signal.SIGSTOP)
    flags = ["--profile", "heap", "--heap-sample", "64B", "--match", 'service_name="checkout"']
    recording = start_record(*flags, "-p", process.pid)
    process.send_signal(signal.SIGCONT)
    process.wait()
    assert {s.labels["service_name"] for s in recording.wait().under("main")} == {"checkout"}
