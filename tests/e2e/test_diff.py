"""`wick diff`, and comparing two groups of one profile."""

import json
import random
import re
from collections import Counter

import pytest

from harness import WICK, run
from pprof_writer import TICK
from views import as_json, costs, graphs, printed, write_pprof

HEAP = (
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
)
MIB = 2**20


def draw(path, seed, hot):
    """2,000 samples: `hot` has that share, and 200 functions have the rest by Zipf's law."""
    weights = [1 / rank for rank in range(1, 201)]
    weights = [hot, *((1 - hot) * weight / sum(weights) for weight in weights)]
    stacks = ["main;hot", *(f"main;part{rank % 9};f{rank}" for rank in range(200))]
    counts = Counter(random.Random(seed).choices(stacks, weights, k=2000))
    return write_pprof(path, counts.items())


def test_noise_is_flagged_in_at_most_two_of_twenty_pairs(tmp_path):
    flagged = 0
    for seed in range(0, 40, 2):
        pair = draw(tmp_path / "a", seed, 0.1), draw(tmp_path / "b", seed + 1, 0.1)
        flagged += "No significant change" not in printed("diff", *pair)
    assert flagged <= 2


def test_a_rise_from_10_to_15_percent_is_flagged_and_comes_first(tmp_path):
    first = 0
    for seed in range(0, 40, 2):
        pair = draw(tmp_path / "a", seed, 0.1), draw(tmp_path / "b", seed + 1, 0.15)
        first += [row["name"] for row in as_json("diff", *pair)["rows"]][:1] == ["hot"]
    assert first >= 18


@pytest.fixture
def pair(tmp_path):
    before = [("main;work;hot", 200), ("main;cold", 1000), ("main;same", 800)]
    after = [("main;work;hot", 300), ("main;cold", 900), ("main;same", 800)]
    return write_pprof(tmp_path / "a", before), write_pprof(tmp_path / "b", after)


def test_the_table_has_changes_with_intervals_and_nothing_else(pair):
    table = printed("diff", *pair)
    assert table.count("from 2000 samples") == 2
    rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +(\S+) +(\S+) to (\S+)  (.*)", table, re.M)
    assert [row[-1] for row in rows] == ["hot", "cold", "work"]
    before, after, change, low, high = map(float, rows[0][:-1])
    assert (before, after, change) == (10, 15, 5)
    # One test alone would have 2.95 to 7.05.
    assert 1.5 < low < 2.95 and 7.05 < high < 8.5


@pytest.mark.parametrize("points, status", [("0", 3), ("4.9", 3), ("5", 0), ("20%", 0)])
def test_the_gate_fails_on_a_rise_past_its_limit(pair, tmp_path, points, status):
    result = run(
        WICK, "diff", *pair, "--fail-above", points, "--absolute", "-o", tmp_path / "x.svg"
    )
    assert result.returncode == status
    assert ("hot went from 10.00% to 15.00%" in result.stderr) == bool(status)
    assert (tmp_path / "x.svg").exists()


def test_the_gate_passes_a_large_rise_that_is_noise(tmp_path):
    (tmp_path / "a").write_text("hot 2\ncold 18\n")
    (tmp_path / "b").write_text("hot 6\ncold 14\n")
    assert "could hide" in printed("diff", tmp_path / "a", tmp_path / "b", "--fail-above=1")


def test_rates_and_operations_see_what_shares_do_not(tmp_path):
    before = write_pprof(tmp_path / "a", [("one", 1000), ("two", 1000)], seconds=20)
    after = write_pprof(tmp_path / "b", [("one", 1000), ("two", 1000)], seconds=10)
    shares = as_json("diff", before, after)
    assert not shares["rows"] and shares["total"]["significant"]
    rate = as_json("diff", before, after, "--absolute")["rows"][0]["flat"]
    assert (rate["before"], rate["after"]) == (0.5e9, 1e9)
    assert not as_json("diff", before, after, "--per", "500")["rows"]
    assert re.search(
        r"20ms/op +10ms/op +-10ms/op", printed("diff", before, after, "--per=500,1000")
    )


def test_a_leak_is_named_and_one_large_allocation_is_not(tmp_path):
    def heap(name, leaked, large):
        samples = [
            ("main;leak", [0, 0, leaked // 64, leaked]),
            ("main;once", [0, 0, large, large * 500 * MIB]),
        ]
        return write_pprof(tmp_path / name, samples, HEAP, ("space", "bytes", MIB // 2))

    result = as_json("diff", heap("a", 10 * MIB, 0), heap("b", 60 * MIB, 1))
    assert (result["measure"], result["before"]["samples"]) == ("total", 20)
    assert [(row["name"], row["flat"]["change"]) for row in result["rows"]] == [("leak", 50 * MIB)]


@pytest.mark.parametrize("command", ["diff", "report"])
def test_two_groups_of_one_profile_are_compared(tmp_path, command):
    counts = {"old": (100, 900), "new": (400, 600), "odd": (700, 300)}
    samples = [
        (name, count, {"version": version})
        for version in counts
        for name, count in zip(("hot", "cold"), counts[version])
    ]
    path = write_pprof(tmp_path / "both", samples)
    assert not as_json(command, path, '--compare=version="new"')["rows"]
    for flag in ('--against=version="old"', '--against=version!="odd"', '--match=version!="odd"'):
        row = as_json(command, path, '--compare=version="new"', flag)["rows"][0]
        assert (row["name"], row["flat"]["before"], row["flat"]["after"]) == ("hot", 10, 40)
    result = run(WICK, command, path, '--compare=version=~".+"')
    assert result.returncode == 1 and "leaves none" in result.stderr


def test_label_values_and_new_functions_are_compared(tmp_path):
    before = write_pprof(tmp_path / "a", [("f", 500, {"pod": "x"})])
    after = write_pprof(tmp_path / "b", [("f", 500, {"pod": "x"}), ("added", 500, {"pod": "y"})])
    rows = as_json("diff", before, after, "--by=pod")["rows"]
    assert [(row["name"], row["flat"]["change"]) for row in rows] == [("y", 50), ("x", -50)]
    assert as_json("diff", before, after, "--focus=added")["rows"][0]["flat"]["change"] == 0.5e9


def test_a_side_with_nothing_of_the_type_does_not_pass_the_gate(tmp_path):
    calm = write_pprof(tmp_path / "a", [("churn", [900, 900 * MIB, 0, 0])], HEAP)
    leaky = write_pprof(tmp_path / "b", [("leak", [900, 900 * MIB, 900, 900 * MIB])], HEAP)
    gate = run(WICK, "diff", calm, leaky, "--fail-above", 1)
    assert gate.returncode == 1 and "cannot judge" in gate.stderr and "leak" in gate.stdout
    assert run(WICK, "diff", leaky, calm, "--fail-above", 1).returncode == 0
    for command in (["report", calm], ["diff", calm, calm]):
        result = run(WICK, *command)
        assert (result.returncode, result.stdout) == (1, "")
        assert "no inuse_space; give --sample-type with one of alloc_objects" in result.stderr
    printed("report", calm, "-o", tmp_path / "copy.pb.gz")


def test_every_format_shows_a_comparison(pair, tmp_path):
    after, before = graphs(printed("diff", *pair, "--format=svg"))
    assert (float(before["hot"]["width"]), float(after["hot"]["width"])) == (118, 177)
    colours = {name: bytes.fromhex(box["fill"][1:]) for name, box in after.items()}
    redness = {name: red - blue for name, (red, _, blue) in colours.items()}
    assert redness["hot"] > redness["work"] > redness["same"] == 0 > redness["cold"]
    assert "10.00% -> 15.00%" in after["hot"]["tip"]
    assert "main;work;hot 200 300\n" in printed("diff", *pair, "--format=folded")
    profiles = json.loads(printed("diff", *pair, "--format=speedscope"))["profiles"]
    assert [(each["name"], each["weights"][0]) for each in profiles] == [
        ("before", 200 * TICK),
        ("after", 300 * TICK),
    ]
    change = tmp_path / "change.pb.gz"
    printed("diff", *pair, "-o", change)
    assert costs(change)["cold"] == (-100, -100)
    assert re.search(r" 1s +5\.00%.* hot", run("go", "tool", "pprof", "-top", change).stdout)
    assert "a comparison already" in run(WICK, "diff", change, change).stderr


def test_folded_text_compares_with_pprof_but_heap_does_not(pair, tmp_path):
    printed("report", pair[0], "-o", tmp_path / "a.folded")
    assert as_json("diff", tmp_path / "a.folded", pair[1])["rows"][0]["flat"]["change"] == 5
    heap = write_pprof(tmp_path / "heap", [("f", [1, 1, 1, 1])], HEAP)
    result = run(WICK, "diff", pair[0], heap)
    assert result.returncode == 1 and "profiles of one type" in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        "a",
        "- -",
        "a b --per=1,000",
        "a b --per=0",
        "a b --per=3 --shares",
        "a b --fail-above=nan",
        "a b --calls=hot",
    ],
)
def test_wrong_usage_is_refused(pair, tmp_path, words):
    result = run(WICK, "diff", *words.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
