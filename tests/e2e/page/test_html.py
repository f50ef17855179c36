"""The same viewer in the files that -o writes."""

import json
import random
import re

import pytest
from selenium.webdriver.common.keys import Keys

from harness import WICK, run, wait_until

from . import shop
from .made_up import HOSTILE, encode

ODD_NAMES = [
    HOSTILE,
    "</script><script>alert(3)</script>",
    "<!--<script>",
    'a"b\\c\td\u2028é😀',
    "__proto__",
]


@pytest.fixture
def save(tmp_path):
    def save(name, rows, **options):
        (tmp_path / name).write_bytes(encode(rows, **options))
        return tmp_path / name

    return save


def html_of(*arguments):
    output = arguments[1].with_name("out.html")
    result = run(WICK, *arguments, "-o", output)
    assert result.returncode == 0, result.stderr
    return output.as_uri()


def test_odd_names_stay_text_and_nothing_is_fetched(browser, save):
    rows = [(["main", name], 100 - i, {name: name}) for i, name in enumerate(ODD_NAMES)]
    browser.open(html_of("report", save("odd.pb.gz", rows)))
    assert browser.hover(2, 0.1).startswith(HOSTILE)
    assert [row[0] for row in browser.click("#tab-table").rows("#table-view")] == [
        *ODD_NAMES,
        "main",
    ]
    assert "from 96 samples" in browser.fill("#match", '__proto__="__proto__"').text("#summary")
    assert browser.texts("img") == [] and len(browser.texts("script")) == 2
    assert browser.run("return performance.getEntriesByType('resource')") == []


def test_the_policy_stops_markup_even_if_the_viewer_let_it_in(browser, save):
    browser.open(html_of("report", save("a.pb.gz", shop.window(shop.START))))
    script = "try { document.body.innerHTML = arguments[0] } catch (error) { return error.name }"
    assert browser.run(script, HOSTILE) == "TypeError"
    assert "TrustedHTML" in browser.problems()[0]


@pytest.mark.parametrize(
    "selector",
    [
        '{service_name="api",}',
        "version!='1'",
        "trace_id=~`t\\d+`",
        'comm!~"a.*", team!=""',
        'comm=~"(?i)API"',
    ],
)
def test_selectors_mean_what_they_mean_to_wick(browser, save, selector):
    path = save("a.pb.gz", shop.window(shop.START))
    expected = json.loads(
        run(WICK, "report", path, "--match", selector, "-o", "-", "--format", "json").stdout
    )
    browser.open(html_of("report", path)).fill("#match", selector)
    assert expected["samples"] < 1000 and f"from {expected['samples']} samples" in browser.text(
        "#summary"
    )


def test_a_pasted_id_filters_by_its_request(browser, save):
    trace, span = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
    rows = [
        (["main", "parse"], 30, {"trace_id": trace, "span_id": span}),
        (["main", "send"], 20, {"trace_id": trace, "span_id": "1" * 16}),
        (["main"], 50, {}),
    ]
    browser.open(html_of("report", save("a.pb.gz", rows)))
    assert "from 50 samples" in browser.fill("#match", f" {trace}").text("#summary")
    assert browser.find("#match").get_attribute("value") == f'trace_id="{trace}"'
    assert "from 30 samples" in browser.fill("#match", span).text("#summary")


def test_labels_split_and_filter(browser, save):
    browser.open(html_of("report", save("a.pb.gz", shop.window(shop.START))))
    assert browser.text("#place") == "a.pb.gz" and browser.hover(1, 0.9).startswith("db label")
    browser.click("#labels summary")
    assert wait_until(lambda: browser.texts("#label-values .choice"), "the values") == [
        "api60.0%≠",
        "db40.0%≠",
    ]
    browser.click('[aria-label="Leave out api"]')
    assert "from 400 samples" in browser.text("#summary")
    assert "cannot read comm=db" in browser.fill("#match", "comm=db").text("#message")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("nr_names", "nr_stacks", "most"), [(40, 400, 30), (6, 7, 2)])
def test_the_table_agrees_with_wick_report(browser, save, weighted, nr_names, nr_stacks, most):
    """Also in its margins, which the viewer works out itself. With few samples every term shows."""
    dice = random.Random(8)
    names = [f"f{i}" for i in range(nr_names)]
    stacks = {tuple(dice.choices(names, k=dice.randint(1, 9))) for _ in range(nr_stacks)}
    rows, options = [(stack, dice.randint(1, most), {}) for stack in sorted(stacks)], {}
    if weighted:
        rows = [(stack, [count, count * dice.randint(1, 10**6)], {}) for stack, count, _ in rows]
        options = {
            "types": [("contentions", "count"), ("delay", "nanoseconds")],
            "period": ("contentions", "count", 1),
        }
    path = save("random.pb.gz", rows, **options)
    expected = json.loads(
        run(WICK, "report", path, "-n", "0", "-o", "-", "--format", "json").stdout
    )
    shown = {
        row[0]: row[1:]
        for row in browser.open(html_of("report", path) + "#view=table").rows("#table-view")
    }
    assert len(shown) == len(expected["rows"]) == nr_names
    widest = re.search(r"good to ±([\d.]+) points", browser.text("#summary"))[1]
    assert float(widest) == pytest.approx(expected["margin"], abs=0.051)
    for row in expected["rows"]:
        for cost, cells in (
            (row["flat"], shown[row["name"]][:4]),
            (row["cum"], shown[row["name"]][4:]),
        ):
            assert float(cells[0][:-1]) == pytest.approx(cost["share"], abs=0.051)
            assert float(cells[1][1:]) == pytest.approx(
                cost["margin"], abs=0.051 if cost["margin"] > 0.99 else 0.0051
            )
            assert int(cells[3].replace(",", "")) == cost["samples"]


def test_a_differential_flame_graph(browser, save):
    def counts(**named):
        return [(["main", name], count, {}) for name, count in named.items()]

    before = save("old.pb.gz", counts(steady=1400, grew=200, gone=400))
    after = save("new.pb.gz", counts(steady=1420, grew=580))
    browser.open(html_of("diff", before, after))
    assert browser.text("#place") == "old.pb.gz → new.pb.gz"
    assert "2 functions changed beyond noise" in browser.text("#summary")
    (steady, grew, gone) = (browser.colour(2, along) for along in (0.3, 0.8, 0.95))
    assert abs(steady[0] - steady[2]) < 16 and grew[0] > grew[2] + 60 and gone[2] > gone[0] + 60
    assert "within noise" in browser.hover(2, 0.3)

    expected = json.loads(run(WICK, "diff", before, after, "-o", "-", "--format", "json").stdout)
    flat = next(row["flat"] for row in expected["rows"] if row["name"] == "grew")
    assert f"flat: +19.0 points (+{flat['low']:.1f} to +{flat['high']:.1f})" in browser.hover(
        2, 0.8
    )
    browser.open(html_of("diff", before, after, "--per", "100,200"))
    assert "Before 20.0 ms/op 2 s 200 samples After 29.0 ms/op" in browser.hover(2, 0.8)


def test_a_deep_stack_scrolls(browser, save):
    browser.open(html_of("report", save("deep.pb.gz", [([f"f{i}" for i in range(3000)], 1, {})])))
    browser.run("document.querySelector('#flame').scrollTop = 2000 * 21")
    assert browser.hover(0, 0.5).startswith("f1999 ")
    browser.click_frame(0, 0.5).press(Keys.DOWN)
    assert browser.text("#status").startswith("f2000 ")


def test_recording_straight_to_html(browser, record, worker, tmp_path):
    profile = record("-o", tmp_path / "r.html", "--", worker("alpha"), "0.2")
    browser.open((tmp_path / "r.html").as_uri() + "#view=table")
    total = sum(sample.count for sample in profile)
    assert f"from {total:,} samples" in browser.text("#summary")
    assert browser.rows("#table-view")[0][0] == "alpha_work"
