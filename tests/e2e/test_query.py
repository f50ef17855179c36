"""`wick query` on a history whose content is known."""

import json
import os
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from harness import WICK, run
from history_files import fill_history, write_pprof
from pprof import Profile
from stored_history import run_sql

START = datetime(2026, 3, 14, 2, 0, tzinfo=UTC)  # 03:00 in ZONE
ZONE = "CET-1"
HOSTILE = 'a"b\x1b[2J<i>'
HEAP = [
    (f"{kind}_{what}", unit)
    for kind in ("alloc", "inuse")
    for what, unit in (("objects", "count"), ("space", "bytes"))
]
MISSES = [("samples", "count"), ("cache-misses", "count")]


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """A window at each minute from 03:00 to 03:29. From 03:10 to 03:19 the api also compresses."""
    folder, files = tmp_path_factory.mktemp("history"), []
    for minute in range(30):
        start = START + timedelta(minutes=minute)
        api = {"service_name": "api", "namespace": "prod-1", "comm": "api"}
        samples = [
            ("main;serve", {**api, "trace_id": f"t{minute}"}, 100),
            ("main;vacuum", {"service_name": "db", "namespace": "test", "comm": "db"}, 49),
            ("main;odd", {"service_name": HOSTILE, "comm": "odd"}, 1),
            *[("main;compress", api, 300)] * (10 <= minute < 20),
        ]
        files += [
            write_pprof(folder / f"cpu{minute}", start, samples),
            write_pprof(folder / f"heap{minute}", start, [("main;leak", api, minute + 1)], HEAP),
        ]
    files.append(write_pprof(folder / "misses", START, [("main;scan", api, 5)], MISSES))
    fill_history(folder / "data", files)
    return folder / "data"


@pytest.fixture
def query(data_dir):
    def query(*flags, status=0, folder=data_dir):
        environment = {**os.environ, "TZ": ZONE, "WICK_DATA_DIR": str(folder)}
        result = run(WICK, "query", *flags, env=environment)
        assert result.returncode == status, result.stderr
        return result

    return query


@pytest.fixture
def folded(query):
    def folded(*flags, **options):
        lines = query("-o", "-", "--format", "folded", *flags, **options).stdout.splitlines()
        return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}

    return folded


@pytest.mark.parametrize(
    "since, until",
    [
        ("2026-03-14 03:10", "03:15"),
        ("2026-03-14T02:10:00Z", "2026-03-14T03:15:00+01:00"),
        (f"@{int(START.timestamp()) + 600}", "2026-03-14 3:15am"),
    ],
)
def test_a_range_and_a_selector(folded, since, until):
    match = 'service_name="api",namespace=~"prod.*"'
    assert folded("--since", since, "--until", until, "--match", match) == {
        "api;main;serve": 500,
        "api;main;compress": 1500,
    }


def test_the_table_says_what_it_rests_on(query):
    table = query("--since", "2026-03-14 03:10", "--until", "03:20").stdout
    assert "4500 samples" in table and "10 windows of history, 1.67m profiled in 9.17m" in table
    assert "from 2026-03-14 03:10:00 to 2026-03-14 03:19:10" in table
    assert re.search(r"66\.67%.* compress", table)


def test_a_duration_counts_back_from_now(tmp_path, folded):
    now = datetime.now(UTC)
    files = [
        write_pprof(tmp_path / name, now - timedelta(minutes=ago), [(name, {"comm": "a"}, 1)])
        for name, ago in (("older", 90), ("recent", 30), ("future", -30))
    ]
    fill_history(tmp_path, files)
    assert folded("--since", "1h", folder=tmp_path) == {"a;recent": 1}
    assert folded("--until", "1h ago", folder=tmp_path) == {"a;older": 1}


def test_a_trace_can_be_picked(folded):
    assert folded("--match", 'trace_id="t7"') == {"api;main;serve": 100}


def test_other_types(query, folded, tmp_path):
    query("--profile", "heap", "-o", tmp_path / "heap.pb.gz")
    (sample,) = Profile.read(tmp_path / "heap.pb.gz")
    assert (sample.values["alloc_space"], sample.values["inuse_space"]) == (465, 30)
    assert folded("--sample-type", "alloc_space") == {"api;main;leak": 465}
    assert folded("--profile", "cache-misses") == {"api;main;scan": 5}


def test_memory_in_use_says_when_it_was_last_seen(query, tmp_path):
    windows = [[("main;leak", {"comm": "api"}, 7)], []]
    files = [
        write_pprof(tmp_path / str(i), START + timedelta(minutes=i), samples, HEAP)
        for i, samples in enumerate(windows)
    ]
    fill_history(tmp_path / "data", files)
    stale = query(folder=tmp_path / "data")
    assert "in use is that of 2026-03-14 03:00:10" in stale.stdout and "03:00:10" in stale.stderr
    assert "in use is that of" not in query("--profile", "heap").stdout


def test_grouping_and_comparing(query):
    assert re.search(r"79\.\d+%.* prod-1|80\.00%.* prod-1", query("--by", "namespace").stdout)
    changed = query("--since", "2026-03-14 03:10", "--until", "03:20", "--earlier", "10m").stdout
    assert "compress" in changed
    same = query("--since", "2026-03-14 03:20", "--until", "03:30", "--earlier", "20m").stdout
    assert "compress" not in same and "serve" not in same
    assert "vacuum" in query("--compare", 'namespace="test"').stdout


def test_a_web_page_keeps_the_labels_that_last(query):
    data = query("--format", "html").stdout.partition('<script id="profile"')[2]
    assert '"prod-1"' in data and '"t7"' not in data


def test_lists(query):
    assert query("--services").stdout.splitlines() == [
        "  share  service_name",
        " 80.00%  api",
        " 19.60%  db",
        '  0.40%  a"b\\x1b[2J<i>',
    ]
    assert json.loads(query("--services", "--format", "json").stdout)[2]["name"] == HOSTILE
    labels = query("--labels", "--match", 'service_name="db"').stdout.split()
    assert labels[3::2] == ["comm", "namespace", "service_name"]
    assert query("--values", "namespace").stdout.split()[3::2] == ["prod-1", "test"]
    assert "2026-03-14 03:00:00  2026-03-14 03:29:10  cpu (samples, cpu)" in query("--types").stdout
    types = json.loads(query("--types", "--format", "json").stdout)
    assert [each["name"] for each in types] == ["cpu", "cache-misses", "heap"]
    assert types[0]["start"] == "2026-03-14T02:00:00.000000000Z"


@pytest.mark.parametrize(
    "flags, status, message",
    [
        (["--match", 'service_name="apj"'], 1, 'matches; service_name is "api", "db"'),
        (["--match", 'pod="a"'], 1, "no label pod, only comm, service_name, namespace, trace_id"),
        (["--values", "pod"], 1, "no label pod, only comm"),
        (["--until", "2026-01-01"], 1, "it has cpu profiles from 2026-03-14 03:00:00 to"),
        (["--profile", "lock"], 1, "no lock samples; it has cpu profiles .* heap profiles"),
        (["--profile", "lock", "--services"], 1, "no lock samples; it has cpu"),
        (["--sample-type", "delay"], 1, "no delay values"),
        (["--data-dir", "/nonexistent"], 1, "there is no history in .*start `wick agent`"),
        (["--since", "last week"], 2, "--since: .* is not a time; write it like 1h"),
        (["--until", "2026-02-30"], 2, "--until: the calendar .* has no"),
        (["--since", "1h", "--until", "2h"], 2, "must be later than --since"),
        (["--earlier", "1d"], 2, "--earlier needs --since"),
        (["--since", "1d", "--earlier", "1h"], 2, "would overlap; give at least .* 24h"),
        (["--by", "pod"], 1, "no label pod, only comm, service_name, namespace, trace_id"),
        (["--services", "--focus", "serve"], 2, "give --by LABEL instead"),
        (["--types", "--labels"], 2, "give only one of"),
        (["--labels", "-o", "a.svg"], 2, "lists go to standard output"),
    ],
)
def test_what_cannot_be_answered_says_why(query, flags, status, message):
    result = query(*flags, status=status)
    assert re.search(message, result.stderr) and "\x1b" not in result.stderr
    assert not result.stdout


def test_a_damaged_slice_is_left_out_with_a_warning(query, folded, data_dir, tmp_path):
    copy = shutil.copytree(data_dir, tmp_path / "copy")
    start_ns = (int(START.timestamp()) + 300) * 10**9
    damage = "samples = substr(samples, 1, length(samples) - 1) || 'x'"
    run_sql(copy, f"UPDATE slices SET {damage} WHERE start_ns = {start_ns}", mode="rw")
    assert folded(folder=copy)["db;main;vacuum"] == 29 * 49
    result = query(folder=copy)
    assert "damaged" in result.stderr and "29 windows" in result.stdout
