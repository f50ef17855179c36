"""The agent's page in Chromium, on a history whose every number is known."""

import json
import time

from selenium.webdriver.common.keys import Keys

from harness import wait_until
from pprof import Profile

from .made_up import HOSTILE, encode, fill_history
from .shop import END, HEAP, HOSTILE_LABEL, MIDDLE, START, moment

PERIOD = f"#start={moment(START)}&end={moment(END)}"
PLOT_LEFT, PLOT_RIGHT = 76, 12


def drag_range(browser, start, end):
    box = browser.box("#timeline")
    scale = (box["width"] - PLOT_LEFT - PLOT_RIGHT) / (END - START)
    from_x, to_x = (box["x"] + PLOT_LEFT + (at - START) * scale for at in (start, end))
    browser.drag(box["y"] + 50, from_x, to_x)


def hue(colour):
    """Which of red, green and blue leads, or grey."""
    levels = colour[:3]
    return (
        "grey"
        if max(levels) - min(levels) < 16
        else ("red", "green", "blue")[levels.index(max(levels))]
    )


def changed(browser):
    """The flat changes beyond noise, in the table's order."""
    browser.click("#tab-table")
    return {row[0]: row[1][2:] for row in browser.rows("#table-view") if row[1][:1] in ("▲", "▼")}


def test_the_page_opens_on_the_last_hour(agent, browser):
    browser.open(agent.url)
    assert (
        browser.text("#summary")
        == "3.83 min cpu in 10 min (0.383 cores) from 23,000 samples · shares are good to ±0.65 points"
    )
    assert browser.texts("#series > *") == ["api", "db"]
    assert browser.text("#legend") == "kernel native python"
    assert "65.2% ±0.62 2.5 min 15,000 samples" in browser.hover(1, 0.1)
    assert browser.hover(1, 0.9).startswith("db label · service_name")
    # serve, handle, and vfs_write
    assert [hue(browser.colour(*at)) for at in [(3, 0.3), (4, 0.3), (5, 0.95)]] == [
        "red",
        "green",
        "blue",
    ]
    loaded = browser.run("return performance.getEntriesByType('resource').map((e) => e.name)")
    assert loaded and all(address.startswith(f"{agent.url}api/") for address in loaded)


def test_dragging_a_range_then_zooming_the_timeline(agent, browser):
    browser.open(agent.url + PERIOD)
    drag_range(browser, MIDDLE + 120, MIDDLE)
    assert (browser.state["from"], browser.state["to"]) == (moment(MIDDLE), moment(MIDDLE + 120))
    assert "in 2 min (0.433 cores) from 5,200 samples" in browser.text("#summary")
    india = time.strftime("%H:%M:%S", time.gmtime(MIDDLE + 19800))
    assert f"{india} – " in browser.text("#range")

    browser.mouse("Moved", 200, browser.box("#timeline")["y"] + 50)
    assert browser.text("#tooltip").endswith(
        "api 0.2 cores db 0.133 cores ≈56 samples in these 1.67 s"
    )

    browser.click("#zoom-in")
    assert browser.state == {"start": moment(MIDDLE), "end": moment(MIDDLE + 120)}
    browser.click("#zoom-out")
    assert browser.state == {"start": moment(MIDDLE - 180), "end": moment(END)}
    assert "from 19,000 samples" in browser.text("#summary")


def test_typing_local_times(agent, browser):
    browser.open(agent.url).click("#period-name")
    wait_until(lambda: browser.find("#exact-end").get_property("value"), "the menu to be filled")
    for name, at in (("start", START), ("end", START + 60)):
        browser.run(
            "arguments[0].value = arguments[1]",
            browser.find(f"#exact-{name}"),
            moment(at + 19800)[:-1],
        )
    browser.click("#exact button")
    assert browser.state == {"start": moment(START), "end": moment(START + 60)}
    assert "from 2,000 samples" in browser.text("#summary")


def test_search_zoom_and_the_address(agent, browser):
    browser.open(agent.url + PERIOD).press("/", "WRITE")
    assert browser.text("#found") == "2 names: 20.9% ±0.53 · 48 s · 4,800 samples"
    assert [hue(browser.colour(4, along)) for along in (0.3, 0.95)] == ["grey", "red"]
    browser.fill("#search", "^(render|validate)$")
    assert browser.text("#found").startswith("2 names: 47.8%")

    browser.click_frame(4, 0.3)
    assert browser.text("#status") == "handle · 58.3% ±0.64 · 2.23 min · 13,400 samples"
    assert browser.hover(5, 0.95).startswith(HOSTILE)
    browser.open(browser.driver.current_url)
    assert browser.text("#status").startswith("handle · 58.3%")
    assert browser.text("#found").startswith("2 names: 47.8%")
    browser.click("#reset-zoom")
    assert browser.text("#status").startswith("all · 100%")
    browser.driver.back()
    wait_until(lambda: browser.text("#status").startswith("handle"), "Back to undo the step")


def test_inverted(agent, browser):
    browser.open(agent.url + PERIOD).choose("#by", "-").click("#inverted")
    assert browser.hover(1, 0.5).startswith("compare native · shop On this path 20.9%")
    assert [browser.hover(depth, 0.5).split()[0] for depth in (2, 3, 4)] == ["scan", "scan", "main"]


def test_the_table_and_callers(agent, browser):
    browser.open(agent.url + PERIOD).click("#tab-table")
    assert browser.rows("#table-view")[0] == [
        "render",
        "21.7%",
        "±0.54",
        "50 s",
        "5,000",
        "26.1%",
        "±0.57",
        "1 min",
        "6,000",
    ]
    browser.click("#sort-cumulative")
    rows = browser.rows("#table-view")
    assert [row[0] for row in rows[:3]] == ["main", "serve", "handle"]
    assert next(row for row in rows if row[0] == "scan")[8] == "4,800"  # Recursion counts once.
    assert browser.click("#sort-name").rows("#table-view")[0][0] == HOSTILE
    assert browser.click("#sort-name").rows("#table-view")[0][0] == "write"

    browser.click("#table-view tbody button")
    assert browser.text("#subject").startswith("write Cumulative 20.9%")
    assert [(row[0], row[4]) for row in browser.rows("#callers")] == [
        ("flush", "3,200"),
        ("serve", "1,600"),
    ]
    assert [(row[0], row[4]) for row in browser.rows("#callees")] == [
        ("vfs_write", "3,200"),
        ("tcp_sendmsg", "1,600"),
    ]


def test_filters(agent, browser):
    browser.open(agent.url + PERIOD).click("#series button")
    assert browser.state["match"] == 'service_name="api"'
    assert "from 15,000 samples" in browser.text("#summary")
    browser.fill("#match", 'trace_id="t90"')
    assert "from 50 samples" in browser.text("#summary")
    assert browser.text("#notes") == "With so few samples, the shares are rough."
    assert "No samples None match the filter" in browser.fill("#match", 'pod="x"').text("#message")
    assert "the quote is not closed" in browser.fill("#match", 'pod="x').text("#message")


def test_names_and_labels_stay_text(agent, browser):
    browser.open(agent.url + PERIOD).click("#labels summary")
    wait_until(lambda: browser.texts("#label-values .code"), "the labels")
    browser.click('#label-names [value="team"]')
    wait_until(lambda: HOSTILE_LABEL in browser.texts("#label-values .code"), "the values")
    browser.fill("#label-search", "svg")
    assert browser.state["match"] == f"team={json.dumps(HOSTILE_LABEL)}"
    assert "from 8,000 samples" in browser.text("#summary")
    assert browser.choose("#by", "team").hover(1, 0.5).startswith(HOSTILE_LABEL)

    browser.fill("#match", "").fill("#search", HOSTILE)
    assert browser.text("#found").startswith("1 name: 10.4%")
    assert [row[0] for row in browser.click("#tab-table").rows("#table-view")] == [HOSTILE]
    assert browser.click("#table-view tbody button").text("#subject").startswith(HOSTILE)
    assert browser.texts("img, [onload], [onerror]") == []


def test_comparing_two_ranges(agent, browser):
    browser.open(agent.url + PERIOD).click("#compare").choose("#basis", "rate")
    assert "10,000 samples" in browser.text("#summary") and "13,000 samples" in browser.text(
        "#summary"
    )
    # validate, render
    assert [hue(browser.colour(4, along)) for along in (0.35, 0.1)] == ["red", "grey"]
    assert "Before 33.3 ms/s 10 s 1,000 samples After 133 ms/s 40 s 4,000 samples" in browser.hover(
        4, 0.35
    )
    assert changed(browser) == {"validate": "+100"}

    shares = changed(browser.choose("#basis", ""))
    assert next(iter(shares.items())) == ("validate", "+20.8") and shares["render"] == "−5.8"

    drag_range(browser.click("#pick-before"), START, START + 120)
    drag_range(browser.click("#pick-after"), START + 120, MIDDLE)
    assert "4,000 samples" in browser.text("#summary") and "6,000 samples" in browser.text(
        "#summary"
    )
    assert "No function changed beyond noise" in browser.text("#summary")
    assert changed(browser) == {}
    assert browser.click("#range-clear").text("#message").startswith("Choose what to compare")


def test_comparing_labels(agent, browser):
    browser.open(agent.url + PERIOD).click("#compare")
    browser.fill("#after-match", 'version="2"').fill("#before-match", 'version="1"')
    assert "from" not in browser.state
    assert next(iter(changed(browser).items())) == ("validate", "+27.8")

    browser.fill("#match", 'service_name="api"').fill("#after-match", 'trace_id=~"t.*0"').click(
        "#rest"
    )
    assert "14,000 samples" in browser.text("#summary") and "1,000 samples" in browser.text(
        "#summary"
    )
    assert next(iter(changed(browser).items())) == ("escape", "+100.0")
    assert "After: no samples match" in browser.fill("#after-match", 'version="3"').text("#message")


def test_other_types(agent, browser):
    browser.open(agent.url + PERIOD).choose("#type", "heap")
    assert browser.text("#summary").startswith("3 MB inuse_space from ≈3 samples")
    browser.choose("#value", "alloc_space")
    assert browser.text("#summary").startswith(
        "40 MB alloc_space in 30 s (1.33 MB/s) from ≈34 samples"
    )


def test_a_leak_is_compared_by_amount_also_after_its_process_ended(make_agent, browser):
    agent = make_agent("--interval", "10m")
    windows = [
        [(["main", "leak"], [held, held << 20, kept, kept << 20], {"service_name": "db"})]
        for held, kept in [(100, 100), (100, 200), (600, 800), (50, 0)]
    ]
    period = ("space", "bytes", 524288)
    profiles = [encode(rows, START + 150 * i, 150, HEAP, period) for i, rows in enumerate(windows)]
    fill_history(agent.data_dir, profiles)
    agent.start()
    browser.open(f"http://127.0.0.1:{agent.port}/{PERIOD}").click("#compare")
    assert browser.texts("#basis option:checked") == ["By amount"]
    assert list(changed(browser)) == ["leak"]
    assert "After: Nothing was in use at the end" in browser.text("main")


def test_the_keyboard_alone(agent, browser):
    browser.open(agent.url + PERIOD)
    focused = lambda: browser.run("return document.activeElement.id")  # noqa: E731

    def tab_to(name):
        for _ in range(30):
            if browser.press(Keys.TAB) and focused() == name:
                return
        raise AssertionError(f"Tab does not reach {name}")

    tab_to("timeline")
    browser.press(Keys.LEFT, Keys.LEFT, Keys.SHIFT + Keys.RIGHT)
    assert (browser.state["from"], browser.state["to"]) == (moment(END - 90), moment(END))
    tab_to("flame")
    browser.press(Keys.DOWN, Keys.RIGHT, Keys.DOWN, Keys.DOWN, Keys.RIGHT, Keys.ENTER)
    assert browser.text("#status").startswith("flush · 12.3%") and browser.state["zoom"]
    assert browser.press("c").text("#subject").startswith("flush Cumulative")
    assert browser.press("2").rows("#table-view")[0][0] == "validate"
    assert "Reset the zoom" in browser.press("?").text("#keys")


def test_light_and_dark(agent, browser):
    def background():
        return browser.run("return getComputedStyle(document.body).backgroundColor")

    browser.open(agent.url + PERIOD)
    light = background(), browser.colour(3, 0.3)
    browser.click("#theme").open(agent.url + PERIOD)
    dark = background(), browser.colour(3, 0.3)
    assert dark[0] == "rgb(19, 20, 22)" != light[0] and dark[1] != light[1]
    browser.click("#theme").prefer("dark")
    wait_until(lambda: background() == dark[0], "the page to follow the system")
    browser.prefer("light")


def test_downloads(agent, browser):
    def download(ending):
        browser.click("#download summary").click(f'#formats [href$="={ending[0]}"]')
        return wait_until(
            lambda: list(browser.downloads.glob(f"wick-*{ending[1]}")), "the download"
        )[0]

    browser.open(f'{agent.url}{PERIOD}&from={moment(START)}&to={moment(MIDDLE)}&match=comm="db"')
    profile = Profile.read(download(("pprof", ".pb.gz")))
    assert {sample.frames[-1].name: sample.count for sample in profile} == {
        "compare": 2400,
        "vfs_write": 1600,
    }
    browser.open(download(("html", ".html")).as_uri())
    assert (
        "from 4,000 samples" in browser.text("#summary") and browser.text("#place") == 'comm="db"'
    )


def test_a_new_agent_shows_real_samples_as_soon_as_it_has_them(make_agent, browser, spawn, worker):
    busy = spawn(worker("alpha"), "600")
    agent = make_agent("--pid", busy.pid, "--interval", "1s", "-F", "199").start()
    browser.open(f"http://127.0.0.1:{agent.port}/#view=table")

    def has_work():
        return any(row[0] == "alpha_work" for row in browser.press("r").rows("#table-view"))

    wait_until(has_work, "alpha_work in the table")
    agent.stop()
    assert "The agent does not answer" in browser.press("r").text("#message")
