"""Who gets profiles from the agent, and what its routes say to bad requests."""

import base64
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import run, wait_until

from .made_up import encode, fill_history
from .shop import END, MIDDLE, START, moment

TOKEN = "0123456789abcdef-token"
PROFILE_ROUTES = ["/api/types", "/api/labels", "/api/timeline", "/api/profile"]
GUARDED_ROUTES = [*PROFILE_ROUTES, "/debug/pprof/profile?seconds=1"]


def get(agent, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", agent.port, timeout=60)
    connection.request(
        "GET", path, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
    response = connection.getresponse()
    response.text = response.read().decode(errors="replace")
    connection.close()
    return response


def basic(password):
    return "Basic " + base64.b64encode(f"me:{password}".encode()).decode()


@pytest.fixture
def token_file(tmp_path):
    """As Notepad saves it."""
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    return tmp_path / "token"


@pytest.fixture
def start_open(make_agent):
    """An agent on every address of a network namespace of its own, and a way to ask it."""

    def start_open(*flags):
        agent = make_agent("--listen", ":7171", *flags)
        agent.command[:0] = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        agent.launch().wait_for_log("listening on")

        def ask(*request):
            client = ["busybox", "wget", "-SO-", *request[1:], f"http://127.0.0.1:7171{request[0]}"]
            result = run("nsenter", f"--net=/proc/{agent.process.pid}/ns/net", *client)
            return int(result.stderr.split("HTTP/1.1 ")[1][:3]), result.stdout

        return agent, ask

    return start_open


def test_the_host_header_is_checked_for_profiles_only(agent):
    for host in ("localhost:9000", "LOCALHOST", "127.0.0.1", "[::1]:7171", "[::1]", "10.1.2.3:80"):
        assert get(agent, "/api/types", Host=host).status == 200, host
    for host in (
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example:7171",
        "",
        "[x]",
        "a" * 999,
    ):
        for path in ("/", *GUARDED_ROUTES):
            answer = get(agent, path, Host=host)
            assert answer.status == 403 and "--page-host" in answer.text, (host, path)
        assert get(agent, "/metrics", Host=host).status == 200


def test_other_sites_may_link_but_not_ask_or_frame(agent):
    for site in ("cross-site", "same-site"):
        assert (
            get(agent, "/api/profile", Sec_Fetch_Site=site, Sec_Fetch_Dest="script").status == 403
        )
    link = {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}
    assert get(agent, "/debug/pprof/profile?seconds=1", **link).status == 403
    page = get(agent, "/", **link)
    assert (
        page.status == 200 and page.getheader("Content-Security-Policy") == "frame-ancestors 'none'"
    )


def test_a_token_is_needed_once_it_is_set(make_agent, token_file, browser):
    agent = make_agent("--page-token-file", token_file, "--page-host", "wick.example").start()
    for wrong in (
        "",
        "Bearer",
        f"Bearer {TOKEN[:-1]}",
        f"Bearer {TOKEN * 2}",
        TOKEN,
        basic("x"),
        "Basic !",
    ):
        for path in ("/", *GUARDED_ROUTES):
            assert get(agent, path, Authorization=wrong).status == 401, (wrong, path)
    for right in (f"Bearer {TOKEN}", f"bearer  {TOKEN}", basic(TOKEN)):
        assert get(agent, "/api/types", Authorization=right, Host="Wick.Example:443").status == 200
    assert get(agent, "/metrics").status == 200
    browser.open(f"http://me:{TOKEN}@127.0.0.1:{agent.port}/")
    assert browser.text("#place") == socket.gethostname()
    browser.driver.get("about:blank")

    token_file.write_text(TOKEN[::-1])
    assert get(agent, "/", Authorization=basic(TOKEN)).status == 401
    assert get(agent, "/", Authorization=basic(TOKEN[::-1])).status == 200
    token_file.write_text("")
    assert get(agent, "/", Authorization=basic("")).status == 503
    assert TOKEN not in agent.log


def test_opening_metrics_to_a_network_does_not_open_profiles(start_open, token_file):
    bearer = ("--header", f"Authorization: Bearer {TOKEN}")
    agent, ask = start_open("--page-token-file", token_file)
    assert "give --page network" in agent.log
    assert ask("/metrics")[0] == 200
    assert [ask(path, *bearer)[0] for path in GUARDED_ROUTES] == [403] * 5
    assert ask("/")[1].startswith(
        "wick serves:\n/metrics\n/healthz\n/readyz\n\nprofiles are not served"
    )

    _, ask = start_open("--page", "network", "--page-token-file", token_file)
    assert [ask("/api/types")[0], ask("/api/types", *bearer)[0], ask("/metrics")[0]] == [
        401,
        200,
        200,
    ]


def test_the_page_can_be_off(make_agent):
    agent = make_agent("--page", "off").start()
    assert [get(agent, path).status for path in GUARDED_ROUTES] == [403] * 5
    assert "--page is off" in get(agent, "/").text


@pytest.mark.parametrize(
    ("flags", "token", "cause"),
    [
        (["--page", "network"], None, "needs a token"),
        (["--page-host", "wick.example:80"], None, "with no port"),
        (["--page-token-file", f"/{TOKEN}"], None, "No such file"),
        ([], "short\n", "16 characters or more"),
        ([], f"{TOKEN}\n{TOKEN}\n", "one word"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(make_agent, token_file, flags, token, cause):
    token_file.write_text(token or "")
    status, message = make_agent(*flags or ["--page-token-file", token_file]).refusal()
    assert status == 2 and cause in message and TOKEN not in message


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("profile?since=soon", 400, 'since: "soon" is not a time'),
        ("profile?since=1h&until=2h", 400, "since must come before until"),
        ("profile?match=a%3Db", 400, "the value needs quotes"),
        ("profile?format=gif", 400, "format: give html"),
        ("profile?value=joules", 400, 'no "joules"'),
        ("profile?value=%1b%ff", 400, "\\x1b\\xff"),
        ("profile?before-rest=1", 400, "the rest of what?"),
        ("profile?format=pprof&since=1s", 404, "no samples match"),
        ("timeline?steps=1000000", 400, "from 1 to 2048"),
    ],
)
def test_bad_requests_are_told_why(agent, path, status, cause):
    answer = get(agent, f"/api/{path}")
    assert (answer.status, answer.getheader("Content-Type")) == (
        status,
        "text/plain; charset=utf-8",
    )
    assert cause in answer.text


def test_odd_requests_get_well_formed_answers(agent):
    for query in (
        "type=%ff%3c",
        "since=@0&until=@1",
        "by=%22&label=%ff",
        "since=9999d",
        f"match={quote('{}')}",
    ):
        for route in PROFILE_ROUTES:
            answer = get(agent, f"{route}?{query}")
            assert answer.status in (200, 400, 404), (route, query, answer.text)
            assert answer.status != 200 or json.loads(answer.text)


def test_a_time_of_day_ends_a_range_after_its_start(agent):
    since, until = (moment(seconds).partition("T")[2] for seconds in (START, START + 7200))
    timeline = json.loads(get(agent, f"/api/timeline?since={since}&until={until}").text)
    assert (timeline["startMs"], timeline["endMs"]) == (START * 1000, (START + 7200) * 1000)


def test_the_timeline_is_in_rates(agent):
    query = f"since={moment(START)}&until={moment(END + 300)}&steps=3&series=1"
    timeline = json.loads(get(agent, f"/api/timeline?{query}").text)
    assert timeline["profiled"] == [300, 300, 0]
    assert [series["name"] for series in timeline["series"]] == ["api", None]
    assert timeline["series"][0]["values"] == pytest.approx([0.2e9, 0.3e9, 0])


@pytest.mark.parametrize("name", ["html", "pprof", "folded", "svg", "speedscope"])
def test_comparisons_download_in_every_format(agent, name):
    answer = get(
        agent,
        f"/api/profile?format={name}&since={moment(MIDDLE)}&before-since=1h&before-until={moment(MIDDLE)}",
    )
    assert answer.status == 200 and 'attachment; filename="wick-diff-' in answer.getheader(
        "Content-Disposition"
    )
    assert name == "pprof" or "validate" in answer.text


def test_stuck_requests_for_profiles_leave_metrics_alone(make_agent):
    """Clients that ask for more than they read hold their places."""
    agent = make_agent().start()
    stuck = [socket.create_connection(("127.0.0.1", agent.port)) for _ in range(8)]

    def is_full():
        for client in stuck:
            client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        return "8 requests for profiles" in get(agent, "/api/types").text

    wait_until(is_full, "every place to be taken")
    assert get(agent, "/metrics").status == 200
    for client in stuck:
        client.close()
    wait_until(lambda: get(agent, "/api/types").status == 200, "the places to be free")


def test_requests_at_once_get_the_same_answers(agent):
    paths = [f"{route}?since={moment(START)}&until={moment(END)}" for route in PROFILE_ROUTES[1:]]
    alone = [get(agent, path).text for path in paths]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda path: get(agent, path).text, paths * 10)) == alone * 10


def test_a_large_download_keeps_its_total_in_fewer_stacks(make_agent):
    trunk = [f"{depth}_{'long' * 100}" for depth in range(10)]
    rows = [([*trunk, f"caller{i}", f"leaf{i % 7}"], 1, {}) for i in range(5000)]
    agent = make_agent()
    fill_history(agent.data_dir, [encode(rows, START)])
    text = get(agent.start(), "/api/profile?format=folded").text
    assert len(text) < 10 * 2**20 and "[rare calls]" in text
    assert sum(int(line.split()[-1]) for line in text.splitlines()) == 5000
