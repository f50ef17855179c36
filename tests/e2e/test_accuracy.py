"""Shares, chains and totals against programs whose truth is known."""

import socket
import subprocess

import pytest

from harness import OWN_PID_NAMESPACE, burn, run, wait_until

CHAINS = {
    ("_start", "main", "sixty", "leaf"): 0.6,
    ("_start", "main", "thirty", "thirty_inner", "leaf"): 0.3,
    ("_start", "main", "ten"): 0.1,
}
JSON_LOOP = "import json\nprint(flush=True)\nwhile True: json.loads(json.dumps({'a': [1.5] * 50}))"


@pytest.mark.parametrize("where", ["kernel", "user space"])
def test_shares_chains_and_total_without_frame_pointers(build, record, where):
    flags = ["--table-memory", "0"] if where == "user space" else []
    record("--", build("split.c"), 0.05)  # The kernel walks only what has been indexed.
    profile = record(*flags, "--", build("split.c"), 3)

    shares = [profile.share(lambda s, c=chain: tuple(s.chain("split")) == c) for chain in CHAINS]
    print(f"shares {shares}, {profile.seconds / float(profile.stdout):.2%} of getrusage")
    assert shares == pytest.approx(list(CHAINS.values()), abs=0.03), profile.describe()
    assert profile.share(lambda sample: tuple(sample.chain("split")) in CHAINS) > 0.99
    profile.expect_seconds(float(profile.stdout), rel=0.03)
    late = profile.stated("finished in user space") / profile.total
    assert late > 0.99 if where == "user space" else late < 0.5


@pytest.mark.parametrize("frequency", [499, 4999])
def test_total_does_not_depend_on_the_rate_or_on_drains(build, record, frequency):
    # So small a table is drained several times a second.
    entries = frequency // 2
    profile = record("--count-entries", entries, "--", build("split.c"), 3, frequency=frequency)
    profile.expect_seconds(float(profile.stdout), rel=0.03)
    assert profile.message.period == 10**9 // frequency
    assert profile.stated("taken") == profile.stated("delivered") == profile.total


def test_user_frames_survive_a_system_call(build, record):
    profile = record("--", build("in_kernel.c"), 1).under("read_noise")
    in_kernel = profile.where(lambda sample: sample.kernel)
    assert in_kernel.total > 0.8 * profile.total > 500
    assert in_kernel.share(lambda s: s.chain("in_kernel") == ["_start", "main", "read_noise"]) == 1
    assert in_kernel.share(lambda sample: "vfs_read" in sample.kernel) > 0.9


@pytest.mark.parametrize("flags", [[], ["--table-memory", "64KiB"]], ids=["room", "evictions"])
def test_python_that_is_already_running(spawn, start_record, flags):
    python = spawn("/usr/bin/python3", "-c", JSON_LOOP, stdout=subprocess.PIPE)
    python.stdout.readline()
    recording = start_record("--pid", python.pid, *flags)
    burn(python.pid, 6 if flags else 2)  # A table stays for at least 2 s.
    profile = recording.stop()
    print(f"{profile.whole_share:.2%} of {profile.total} stacks are whole")
    assert profile.total > 1500
    assert profile.share(lambda s: s.user[:1] == ["_start"]) >= 0.99, profile.describe_cut()
    assert profile.under("Py_BytesMain").total >= 0.99 * profile.total


def test_redis_that_is_already_running(spawn, start_record, tmp_path):
    address = tmp_path / "redis.sock"
    flags = ["--port", 0, "--unixsocket", address, "--save", "", "--dir", tmp_path]
    redis = spawn("redis-server", *flags, stdout=subprocess.DEVNULL)
    with socket.socket(socket.AF_UNIX) as probe:
        wait_until(lambda: probe.connect_ex(str(address)) == 0, "redis")
    recording = start_record("--pid", redis.pid)
    load = ["-s", address, "-t", "set,get,lpush,lrange_100", "-P", 8, "-l", "-q"]
    spawn("redis-benchmark", *load, stdout=subprocess.DEVNULL)
    burn(redis.pid, 2)
    profile = recording.stop()
    print(f"{profile.whole_share:.2%} of {profile.total} stacks are whole")
    assert profile.total > 1500
    assert profile.whole_share >= 0.99, profile.describe_cut()
    assert profile.under("aeMain").total > 0.95 * profile.total
    assert {sample.labels["service_name"] for sample in profile} == {"redis-server"}


def test_waiting_costs_nothing(record, worker):
    script = f"sleep 1; {worker('busy')} 0.5"
    profile = record("--", "sh", "-c", script, prefix=OWN_PID_NAMESPACE)
    profile.expect_seconds(0.5, abs=0.1)


def test_frame_pointer_mode_follows_frame_pointers_and_marks_where_they_end(build, record):
    framed = build("split.c", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
    profile = record("--unwind", "fp", "--", framed, 1)
    inner = ["main", "thirty", "thirty_inner", "leaf"]
    assert profile.share(lambda s: s.chain("split")[-4:] == inner) == pytest.approx(0.3, abs=0.05)
    assert profile.stated("finished in user space") == 0

    bare = record("--unwind", "fp", "--", build("split.c"), 1).under("leaf")
    assert bare.under("thirty").total == 0
    assert bare.share(lambda sample: sample.cut or sample.user[0] == "_start") == 1


def test_go_tool_pprof_reads_the_file(build, record):
    profile = record("--", build("split.c"), 1)
    result = run("go", "tool", "pprof", "-top", "-sample_index=samples", profile.path)
    assert result.returncode == 0, result.stderr
    assert "File: split" in result.stdout
    rows = {words[-1]: words for words in map(str.split, result.stdout.splitlines()) if words}
    assert int(rows["sixty"][3]) == profile.under("sixty").total
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert set(profile[0].labels) >= {"service_name", "comm", "thread", "pid"}
