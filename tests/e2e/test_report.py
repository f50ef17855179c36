"""`wick report`: what it reads, its filters and groupings, and what it writes."""

import gzip
import json
import re
import shutil

import pytest

from harness import WICK, WORKLOADS, run
from pprof import Profile
from pprof_writer import TICK
from views import as_json, costs, graphs, printed, write_pprof

KERNEL = "@[kernel.kallsyms]::0"
PYTHON = "@[runtime: python]:/srv/app.py"
HOSTILE = '<img src=x onerror=alert(1)>&]]>"\\\x1b[2J\uffff'
FOLDED = "main;parse;read_[k] 30\nmain;größe (a.py:3) 50\n{main};#secret 20\n"


@pytest.fixture
def small(tmp_path):
    api = {"service_name": "api", "comm": "python", "trace_id": "abc"}
    db = {"service_name": "db", "comm": "db"}
    samples = [
        (f"main;handle{PYTHON}:7;memcpy@/lib/libc.so.6::0", 40, api),
        (f"main;handle{PYTHON}:9", 10, api),
        (f"main;walk;walk;walk;memcpy{KERNEL}", 30, db),
        ("main;walk", 20, db),
    ]
    return write_pprof(tmp_path / "small.pprof", samples)


@pytest.fixture(scope="session")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    result = run("go", "run", WORKLOADS / "self_profiled.go", folder)
    assert result.returncode == 0, result.stderr
    return folder


def go_top(path, *flags):
    everything = ["-nodefraction=0", "-nodecount=0", "-symbolize=none"]
    result = run("go", "tool", "pprof", "-top", *everything, *flags, path)
    assert result.returncode == 0, result.stderr
    # The name of a generic function may have spaces.
    row = r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.+?)(?: \((?:partial-)?inline\))?$"
    rows = re.findall(row, result.stdout, re.M)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@pytest.mark.parametrize(
    "name, ours, theirs, expected",
    [
        ("cpu", [], ["-unit=ns"], "main.fibonacci"),
        ("cpu", ["--sample-type=samples"], ["-sample_index=samples"], "main.shuffle"),
        ("cpu", ["--focus=^sort"], ["-unit=ns", "-focus=^sort"], "main.shuffle"),
        ("cpu", ["--ignore=shuffle"], ["-unit=ns", "-ignore=shuffle"], "main.fibonacci"),
        ("cpu", ['--match=job="shuffle"'], ["-unit=ns", "-tagfocus=job=shuffle"], "main.shuffle"),
        ("heap", ["--profile=heap"], ["-unit=B"], "main.main"),
        ("allocs", [], ["-unit=B"], "main.shuffle"),
        ("block", [], ["-unit=ns"], "main.contend"),
        ("goroutine", [], [], "main.main"),
    ],
    ids=str,
)
def test_it_agrees_with_go_tool_pprof(go_profiles, name, ours, theirs, expected):
    path = go_profiles / f"{name}.pb.gz"
    found = costs(path, *ours, unit=1)
    assert expected in found
    assert found == go_top(path, *theirs)


def test_go_reads_its_profile_as_wick_rewrote_it(go_profiles, tmp_path):
    printed("report", go_profiles / "cpu.pb.gz", "-o", tmp_path / "again.pb.gz")
    original = go_top(go_profiles / "cpu.pb.gz", "-unit=ns")
    assert original and go_top(tmp_path / "again.pb.gz", "-unit=ns") == original


@pytest.mark.parametrize(
    "by, expected",
    [
        ("service_name", {"api": (50, 50), "db": (50, 50)}),
        ("trace_id", {"abc": (50, 50), "(none)": (50, 50)}),
        (
            "module",
            {
                "libc.so.6": (40, 40),
                "vmlinux": (30, 30),
                "app": (20, 100),
                "[runtime: python]": (10, 50),
            },
        ),
        (
            "file",
            {"libc.so.6": (40, 40), "vmlinux": (30, 30), "app": (20, 100), "/srv/app.py": (10, 50)},
        ),
    ],
)
def test_rows_are_grouped(small, by, expected):
    assert costs(small, "--by", by) == expected


def test_groups_reach_every_format(small):
    lines = costs(small, "--by", "line")
    assert (lines["handle app.py:7"], lines["handle app.py:9"]) == ((0, 40), (10, 10))
    assert "db;app;vmlinux_[k] 30\n" in printed("report", small, "--by=module", "--format=folded")
    [graph] = graphs(printed("report", small, "--by=trace_id", "--format=svg"))
    assert float(graph["trace_id=abc"]["width"]) == 590


def test_filters_combine_and_say_what_is_left(small):
    flags = ["--match", 'service_name=~"a.*|db",trace_id!="abc"', "--focus=walk", "--ignore=memcpy"]
    assert costs(small, *flags) == {"walk": (20, 20), "main": (0, 20)}
    table = printed("report", small, *flags)
    assert "from 20 samples" in table and "20.00% of 1.00s is shown" in table


def test_callers_and_callees_count_recursion_once(small):
    [row] = as_json("report", small, "--calls", "^walk$")["rows"]
    shares = {
        side: {each["name"]: each["cum"]["share"] for each in row[side]}
        for side in ("callers", "callees")
    }
    assert shares == {"callers": {"main": 100, "walk": 60}, "callees": {"walk": 60, "memcpy": 60}}
    assert re.search(
        r"callee\n +300ms +60\.00% +14\.\d\d  memcpy \[kernel\]",
        printed("report", small, "--calls=^walk$"),
    )


def test_margins_are_those_of_the_binomial(small):
    table = as_json("report", small, "--by", "comm")
    assert (table["samples"], table["margin"]) == (100, pytest.approx(9.8, abs=0.01))
    # Clopper and Pearson's interval for 50 of 100 is 39.83% to 60.17%.
    assert table["rows"][0]["flat"]["margin"] == pytest.approx(10.17, abs=0.02)


@pytest.mark.parametrize("ending", ["pb.gz", "folded", "speedscope.json"])
def test_what_it_writes_reads_back(small, tmp_path, ending):
    written, renamed = tmp_path / f"out.{ending}", tmp_path / "no-ending"
    printed("report", small, "-o", written)
    shutil.copy(written, renamed)
    assert printed("report", renamed, "--format=folded") == printed(
        "report", small, "--format=folded"
    )
    assert as_json("report", renamed)["samples"] == 100


def test_a_large_profile_is_compressed_in_pieces_and_stays_whole(tmp_path):
    stacks = {f"{'deep;' * 250}f{i % 200};g{i // 200}": i + 1 for i in range(20_000)}
    source = tmp_path / "large.folded"
    source.write_text("".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    printed("report", source, "-o", tmp_path / "large.pb.gz")
    (tmp_path / "large.pb").write_bytes(gzip.decompress((tmp_path / "large.pb.gz").read_bytes()))
    assert (tmp_path / "large.pb").stat().st_size > 5e6
    lines = printed("report", tmp_path / "large.pb", "--format", "folded").splitlines()
    assert sorted(lines) == sorted(source.read_text().splitlines())


def test_speedscope_gets_what_its_format_asks_for(small):
    file = json.loads(printed("report", small, "--format=speedscope"))
    [profile] = file["profiles"]
    names = [frame["name"] for frame in file["shared"]["frames"]]
    stacks = [";".join(names[index] for index in stack) for stack in profile["samples"]]
    assert file["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert (profile["type"], profile["unit"]) == ("sampled", "nanoseconds")
    assert dict(zip(stacks, profile["weights"]))["db;main;walk;walk;walk;memcpy"] == 30 * TICK
    assert profile["endValue"] == sum(profile["weights"]) == 100 * TICK


def test_speedscope_events_and_threads_are_read(tmp_path):
    steps = [("O", 0, 0), ("O", 1, 1), ("C", 1, 3.5), ("C", 0, 4)]
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in steps]
    profiles = [
        {"type": "evented", "name": "one", "unit": "milliseconds", "events": events},
        {"type": "sampled", "name": "two", "unit": "seconds", "samples": [[1]], "weights": [0.01]},
    ]
    path = tmp_path / "events.json"
    path.write_text(
        json.dumps({"shared": {"frames": [{"name": "a"}, {"name": "b"}]}, "profiles": profiles})
    )
    assert costs(path, unit=10**6) == {"a": (1.5, 4), "b": (12.5, 12.5)}
    assert costs(path, "--by=profile", unit=10**6) == {"one": (4, 4), "two": (10, 10)}


def test_equal_weights_from_another_tool_count_as_plain_samples(tmp_path):
    profile = {
        "type": "sampled",
        "unit": "seconds",
        "samples": [[0], [1]] * 50,
        "weights": [0.01] * 100,
    }
    path = tmp_path / "sampled.json"
    path.write_text(
        json.dumps({"shared": {"frames": [{"name": "a"}, {"name": "b"}]}, "profiles": [profile]})
    )
    table = as_json("report", path)
    assert (table["samples"], table["margin"]) == (100, pytest.approx(9.8, abs=0.01))


def test_a_flame_graph_has_boxes_as_wide_as_their_cost(small):
    [graph] = graphs(printed("report", small, "--format=svg"))
    place = {name: (float(box["x"]), float(box["width"])) for name, box in graph.items()}
    assert (place["all"], place["db"], place["handle"]) == ((0, 1180), (0, 590), (590, 590))
    assert place["memcpy"] == (590, 472)
    assert int(graph["all"]["y"]) > int(graph["handle"]["y"]) > int(graph["memcpy"]["y"])
    assert re.search(r"400ms, 40.00% ± \d+\.\d\d, 40 samples", graph["memcpy"]["tip"])


def test_a_click_zooms_the_flame_graph(small, tmp_path):
    click = """<script>[...document.querySelectorAll('title')].find(t => /^handle/.test(t.textContent))
        .nextSibling.dispatchEvent(new Event('click', {bubbles: true}))</script></svg>"""
    path = tmp_path / "clicked.svg"
    path.write_text(printed("report", small, "--format=svg").replace("</svg>", click))
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/browser"]
    [graph] = graphs(run(*browser, *offline, "--dump-dom", path.as_uri()).stdout)
    assert (float(graph["handle"]["width"]), float(graph["memcpy"]["width"])) == (1180, 944)


def test_hostile_names_stay_text(tmp_path):
    path = write_pprof(tmp_path / "hostile.pprof", [(f"main;{HOSTILE}", 5, {"k": HOSTILE})])
    [graph] = graphs(printed("report", path, "--format=svg"))
    assert HOSTILE.replace("\x1b", "\\x1b").replace("\uffff", "\ufffd") in graph
    assert HOSTILE in costs(path)
    assert {"name": HOSTILE} in json.loads(printed("report", path, "--format=speedscope"))[
        "shared"
    ]["frames"]
    for flag in ("--by=k", "--calls=."):
        assert "\\x1b[2J" in printed("report", path, flag)


def test_lines_with_no_function_get_a_name(small):
    message = Profile.read(small).message
    message.location[0].line[0].function_id = 0
    message.location[0].address = 0x1234
    small.write_bytes(message.SerializeToString())
    assert costs(small)["libc.so.6+0x1234"] == (40, 40)


SAVED = {
    "plain": FOLDED.encode(),
    "gzip": gzip.compress(FOLDED.encode()),
    "no last newline": FOLDED.strip().encode(),
    "Notepad": FOLDED.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": FOLDED.replace("\n", "\r\n").encode("utf-16"),
    "old Mac": FOLDED.replace("\n", "\r").encode(),
    "joined": b"".join(line.encode("utf-8-sig") for line in FOLDED.splitlines(True)),
    "comments and blanks": ("# made on day 3\n#cpu\n\n" + FOLDED.replace("\n", " \t\n\n")).encode(),
    "tabs and decimals": re.sub(r" (\d+)\n", r"\t\1.0\n", FOLDED).encode(),
    "loose semicolons": FOLDED.replace(";", "; ").replace(" 30", "; 30").encode(),
    "repeats and Java's marks": (
        FOLDED.replace(" 30", " 10") + "main_[j];parse_[i];read_[k] 20"
    ).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_folded_text_reads_alike_however_it_was_saved(tmp_path, how):
    (tmp_path / "saved").write_bytes(SAVED[how])
    lines = printed("report", tmp_path / "saved", "--format=folded").splitlines()
    assert lines == sorted(FOLDED.splitlines())


def test_folded_times_need_their_unit(tmp_path):
    path = tmp_path / "waits.folded"
    path.write_text("a 1500000\nb 250001\n")
    assert "--unit" in run(WICK, "report", path).stderr
    table = as_json("report", path, "--unit=us")
    assert (table["total"], table["unit"], table["samples"]) == (1_750_001_000, "nanoseconds", 2)


SPEEDSCOPE = b'{"shared":{"frames":[]},"profiles":[{"unit":"none","samples":[[3]],"weights":[1]}]}'


@pytest.mark.parametrize(
    "content, phrase",
    [
        (b"a;b 1\r\n\r\na;c", 'line 3 ("a;c") does not end in'),
        (b"a;b 1,234\n", "does not end in"),
        (b"a;b -1\n", "negative"),
        (b"a;b 1.5\n", "--unit"),
        (b"a;b 99999999999999999999\n", "too large"),
        (b"a;b 1 2\na;c 3 4\n", "a comparison"),
        (b"\n# nothing\n", "no samples"),
        (b"\xff\xfea\0b", "UTF-16"),
        (b"PERFILE2\0\0", "perf script"),
        (b"\x28\xb5\x2f\xfd\0", "zstd"),
        (b'<?xml version="1.0"?>', "picture"),
        (b"heap profile: 1: 2 [3: 4] @ heap/1048576", "debug=1"),
        (SPEEDSCOPE, "frame that is not there"),
        (SPEEDSCOPE[:30], "line 1, column 30"),
        (b'{"rows": []}', "speedscope"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, content, phrase):
    (tmp_path / "bad").write_bytes(content)
    result = run(WICK, "report", tmp_path / "bad", "-o", tmp_path / "out.svg")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert phrase in result.stderr
    assert not (tmp_path / "out.svg").exists()


def test_a_small_file_cannot_ask_for_endless_work(small):
    message = Profile.read(small).message
    message.location[0].line.extend([message.location[0].line[0]] * 20_000)
    message.sample[0].location_id.extend([1] * 20_000)
    small.write_bytes(message.SerializeToString())
    assert "million frames" in run(WICK, "report", small).stderr


@pytest.mark.parametrize(
    "start, part, phrase",
    [
        (b"", b"\x12\x00", "more than 8 million samples"),
        (b"", b"\x22\x00", "2 million functions or locations"),
        (b"", b"\x0a\x00", "larger than 1MiB"),
        (b"\x12\x80\x80\x80\x10", b"\x1a\x00", "larger than 1MiB"),
    ],
)
def test_a_file_of_empty_parts_is_refused_before_they_are_built(tmp_path, start, part, phrase):
    path = tmp_path / "hollow.pb.gz"
    path.write_bytes(gzip.compress(start + part * (1 << 24), 1))
    result = run("prlimit", f"--data={200 << 20}", WICK, "report", path)
    assert result.returncode == 1 and phrase in result.stderr


@pytest.mark.parametrize(
    "flags, status, phrase",
    [
        ('--match service_name="web"', 1, "service_name is one of api, db"),
        ('--match pod="web"', 1, "no sample has the label pod; there are service_name"),
        ("--by pod", 1, "there are service_name"),
        ("--focus nothing", 1, "--focus leaves no sample"),
        ("--focus (", 2, "regular expression"),
        ("--calls nothing", 1, "no function"),
        ("--profile heap", 1, "its sample types are samples, cpu"),
        ("--sample-type delay", 1, "no delay values"),
        ("--absolute", 2, "--compare"),
        ('--against comm="db"', 2, "needs --compare"),
    ],
)
def test_a_flag_that_finds_nothing_says_what_there_is(small, flags, status, phrase):
    result = run(WICK, "report", small, *flags.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert phrase in result.stderr
