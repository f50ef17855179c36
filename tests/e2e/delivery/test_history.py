"""The agent's local history: what it keeps, and what it survives."""

import os
import random
import re
import shutil
import signal
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness import WICK, run, wait_until
from history_files import fill_history, write_pprof
from pprof import Profile
from stored_history import database_of, read_slices, run_sql

OWNER, MEMBER, STRANGER = 61081, 61082, 61083


def query(data_dir, *flags, prefix=(), wick=WICK):
    return run(*prefix, wick, "query", "--data-dir", data_dir, *flags)


def merged(data_dir, *flags, **options):
    result = query(data_dir, "-o", "-", "--format", "folded", *flags, **options)
    assert result.returncode == 0, result.stderr
    return sum(int(line.rpartition(" ")[2]) for line in result.stdout.splitlines())


def wait_for_writes(agent, count):
    done = agent.metric("wick_pushes_total", backend="history", result="delivered")
    agent.wait_for_metric(done + count, "wick_pushes_total", backend="history", result="delivered")


def test_without_a_backend_every_sample_is_kept_with_its_labels(
    make_agent, spawn, busy, branches, tmp_path
):
    other = spawn(shutil.copy(branches, tmp_path / "other"))
    agent = make_agent("--label", "node=n1", targets=[busy, other]).start()
    wait_for_writes(agent, 6)
    agent.stop()
    assert f"data in {agent.data_dir}\n" in agent.log
    assert merged(agent.data_dir, "--since", "1h") == agent.logged_samples()

    path = tmp_path / "other.pb.gz"
    assert query(agent.data_dir, "--match", 'service_name="other"', "-o", path).returncode == 0
    expected = {"service_name": "other", "comm": "other", "thread": "other", "node": "n1"}
    assert {tuple(sorted(sample.labels.items())) for sample in Profile.read(path)} == {
        tuple(sorted({**expected, "pid": str(other.pid)}.items()))
    }
    assert " spin" in run("go", "tool", "pprof", "-top", path).stdout


def test_idle_windows_count_as_profiled_time(make_agent, spawn):
    agent = make_agent(targets=[spawn("sleep", "600")]).start()
    wait_until(lambda: sum(w.profiled_ns for w in read_slices(agent.data_dir)) > 3e8, "windows")


def test_sqlite_is_not_loaded_beside_a_backend(make_agent, fake):
    agent = make_agent("--pyroscope", fake.url).start()
    wait_until(lambda: fake.profiles, "profiles")
    assert "libsqlite3" not in Path(f"/proc/{agent.process.pid}/maps").read_text()
    assert not (agent.data_dir / "history").exists()


def test_kill_9_loses_no_window_that_was_written(make_agent):
    agent, before = make_agent(), {}
    for _ in range(4):
        wait_for_writes(agent.start(), 2)
        written = agent.metric("wick_export_samples_total", backend="history", outcome="delivered")
        agent.stop(signal.SIGKILL)
        total = merged(agent.data_dir)
        assert total - sum(stacks.total() for stacks in before.values()) >= written
        after = agent.kept_windows()
        assert before.items() <= after.items()
        before = after
    assert run_sql(agent.data_dir, "PRAGMA integrity_check") == [("ok",)]


def test_queries_see_whole_windows_while_they_are_written(make_agent):
    agent = make_agent().start()
    wait_for_writes(agent, 1)
    totals = []
    wait_until(lambda: totals.append(merged(agent.data_dir)) or len(set(totals)) > 8, "windows")
    agent.stop()
    counts = [window.stacks.total() for window in agent.kept()]
    assert totals == sorted(totals)
    assert set(totals) <= {sum(counts[: end + 1]) for end in range(len(counts))}
    assert sum(counts) == agent.logged_samples()


def test_a_full_disk_keeps_what_is_there_and_writing_resumes(make_agent, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=4m none "$0" && exec "$@"'
    wrapper = ["unshare", "--mount", "sh", "-c", script, disk]
    agent = make_agent("--data-dir", disk, wrapper=wrapper).start()
    inside = ["nsenter", "--mount", f"--target={agent.process.pid}"]
    wait_for_writes(agent, 2)

    assert run(*inside, "dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", "count=2000").returncode
    agent.wait_for_log("profiles are being lost: .* No space left on device; make room")
    wait_until(lambda: "history: failing" in agent.get("/readyz")[1], "the health to change")
    written = agent.metric("wick_export_samples_total", backend="history", outcome="delivered")
    assert merged(disk, prefix=inside) == written

    run(*inside, "rm", disk / "filler")
    agent.wait_for_log("writing to .* again")
    result = query(disk, prefix=inside)
    assert (result.returncode, result.stderr) == (0, "")
    assert merged(disk, prefix=inside) > written


def test_the_size_is_kept(make_agent):
    agent = make_agent("--history-size", "16KiB", "-F", "1999").start()
    first = wait_until(agent.kept, "a window")[0]
    wait_until(lambda: any(w.start_ns > first.start_ns for w in agent.kept()[:1]), "it to go")
    agent.stop()
    path = database_of(agent.data_dir)
    assert path.stat().st_size + Path(f"{path}-wal").stat().st_size <= 16 * 1024
    assert merged(agent.data_dir) > 0


def test_it_carries_on_when_its_folder_is_removed(make_agent):
    agent = make_agent().start()
    first = wait_until(agent.kept, "a window")[0]
    shutil.move(agent.data_dir / "history", agent.data_dir / "gone")
    shutil.rmtree(agent.data_dir / "gone")
    wait_for_writes(agent, 2)
    assert first.start_ns not in agent.kept_windows()


@pytest.fixture
def open_folder():
    """One that other users can enter, unlike pytest's, with a copy of wick."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copy(WICK, name)
        yield Path(name)


def test_the_group_can_read_and_writes_nothing(make_agent, open_folder):
    data = open_folder / "data"
    data.mkdir()
    os.chown(data, OWNER, OWNER)

    def as_user(user, groups):
        prefix = ["setpriv", f"--reuid={user}", f"--regid={user}", f"--groups={groups}"]
        return {"prefix": prefix, "wick": open_folder / "wick"}

    def files():
        return {path: path.read_bytes() for path in (data / "history").iterdir()}

    agent = make_agent("--data-dir", data, "--user", OWNER, "--cache-dir", data / "cache")
    for ending in (signal.SIGKILL, signal.SIGTERM):
        wait_for_writes(agent.start(), 2)
        running = merged(data, **as_user(MEMBER, OWNER))
        agent.stop(ending)
        before = files()
        stopped = merged(data, **as_user(MEMBER, OWNER))
        assert files() == before
        assert 0 < running <= stopped == merged(data)
    assert {(path.stat().st_uid, path.stat().st_mode & 0o777) for path in files()} == {
        (OWNER, 0o640)
    }

    refused = query(data, **as_user(STRANGER, STRANGER))
    assert refused.returncode == 1
    assert re.search("Permission denied; use sudo, or join the group", refused.stderr)

    # A copy has no log, and its folder allows none.
    copy = open_folder / "copy?%41#"
    (copy / "history").mkdir(parents=True)
    run_sql(data, f"VACUUM INTO '{database_of(copy)}'")
    assert merged(copy, **as_user(STRANGER, STRANGER)) == stopped


def test_a_damaged_file_is_set_aside(make_agent):
    agent = make_agent()
    path = database_of(agent.data_dir)
    path.parent.mkdir(parents=True)
    path.write_bytes(junk := random.Random(1).randbytes(20000))
    result = query(agent.data_dir)
    assert result.returncode == 1 and f"{path} is damaged" in result.stderr
    wait_for_writes(agent.start(), 2)
    agent.stop()
    assert "the history was damaged, so a new one begins with the 0 slices" in agent.log
    assert Path(f"{path}.damaged").read_bytes() == junk
    assert merged(agent.data_dir) == agent.logged_samples()


def test_a_file_that_is_cut_short_keeps_its_earlier_windows(make_agent, tmp_path):
    agent = make_agent()
    # Blocks end on the hour, and what the last pages hold must not depend on the time of day.
    first = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=2)
    stacks = [[(f"main;f{n * 997 + i}", {"old": "yes"}, 1) for i in range(100)] for n in range(60)]
    files = [
        write_pprof(tmp_path / f"{n}.pb.gz", first + timedelta(minutes=2 * n), samples)
        for n, samples in enumerate(stacks)
    ]
    fill_history(agent.data_dir, files)
    path = database_of(agent.data_dir)
    os.truncate(path, path.stat().st_size - 8192)
    agent.start().wait_for_log("the history was damaged")
    wait_for_writes(agent, 1)
    agent.stop()
    assert 4000 <= merged(agent.data_dir, "--match", 'old="yes"') < 6000
    assert merged(agent.data_dir, "--match", 'old=""') == agent.logged_samples()
    assert run_sql(agent.data_dir, "PRAGMA integrity_check") == [("ok",)]


def test_a_newer_format_is_left_alone(make_agent):
    agent = make_agent().start()
    wait_for_writes(agent, 1)
    agent.stop()
    run_sql(agent.data_dir, "PRAGMA user_version = 2", mode="rw")
    before = database_of(agent.data_dir).read_bytes()
    message = "has format version 2 and this wick knows version 1; upgrade wick"
    result = query(agent.data_dir)
    assert result.returncode == 1 and message in result.stderr
    agent.start().wait_for_log(f"profiles are being lost: .*{message}")
    agent.stop()
    assert database_of(agent.data_dir).read_bytes() == before
