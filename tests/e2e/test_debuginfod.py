"""Debug files from a server of the tests' own, on loopback."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import WICK, run, wait_until
from naming import Answer, Session, build_id, compile_layers, names_in, split_off_debug_file


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.server.may_answer.wait()
        status, body = self.server.answers.get(self.path, (404, b"not found"))
        self.send_response(status)
        self.send_header("Content-Length", len(body) + self.server.missing_bytes)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.answers, server.missing_bytes = [], {}, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.may_answer = threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


class Stripped:
    def __init__(self, folder):
        self.binary = compile_layers(folder / "layers")
        self.code = split_off_debug_file(self.binary, folder / "elsewhere")
        self.debug = (folder / "elsewhere").read_bytes()
        self.path = f"/buildid/{build_id(self.binary)}/debuginfo"


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    return Stripped(tmp_path_factory.mktemp("stripped"))


@pytest.fixture
def start(spawn, tmp_path, stripped):
    flags = ["--cache-dir", tmp_path / "cache", "--debuginfod"]
    return lambda urls, *more: Session(spawn, tmp_path, stripped.binary, *flags, urls, *more)


def test_names_do_not_wait_for_a_download_and_improve_after_it(server, stripped, start, tmp_path):
    server.answers[stripped.path] = (200, stripped.debug)
    server.may_answer.clear()
    session = start(f"{server.url}/empty/ {server.url}")
    wait_until(lambda: server.paths, "a request")
    assert session.ask(stripped.code[0]) == []
    server.may_answer.set()
    wait_until(lambda: session.ask(stripped.code[0]), "names")
    assert "innermost" in names_in(map(session.ask, stripped.code))
    assert server.paths == ["/empty" + stripped.path, stripped.path]
    later = Answer(stripped.binary, stripped.code, "--cache-dir", tmp_path / "cache")
    assert "innermost" in later.names


def test_an_absent_file_is_not_asked_for_again_after_a_restart(server, stripped, start):
    for _ in range(2):
        session = start(server.url)
        wait_until(lambda s=session: s.ask(0) == [] and "does not have" in s.log, "the outcome")
    assert server.paths == [stripped.path]


@pytest.mark.parametrize("fault", ["error", "web page", "cut short", "too large"])
def test_a_bad_answer_is_told_without_the_password_and_not_kept(
    server, stripped, start, tmp_path, fault
):
    server.answers[stripped.path] = {
        "error": (503, b""),
        "web page": (200, b"<html>Sign in</html>"),
        "cut short": (200, stripped.debug),
        "too large": (200, stripped.debug + bytes(1 << 20)),
    }[fault]
    server.missing_bytes = 100 if fault == "cut short" else 0
    session = start(server.url.replace("//", "//user:hunter2@"), "--cache-size", "1MiB")
    wait_until(
        lambda: session.ask(stripped.code[0]) == [] and "warning" in session.log, "a warning"
    )
    assert "debuginfod gave no debug file" in session.log and "hunter2" not in session.log
    assert not list(tmp_path.glob("cache/indexes/*.debug"))


def test_the_environment_names_the_server_unless_it_is_switched_off(
    server, build, record, monkeypatch
):
    worker = build("named_work.c", "-s")
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    record("--debuginfod", "off", "--", worker, 0.2)
    assert server.paths == []
    server.may_answer.clear()
    profile = record("--", worker, 1)
    assert server.paths
    assert "debuginfod has not sent" in profile.log


def test_a_bad_url_is_refused():
    result = run(WICK, "record", "--debuginfod", "symbols.example", "--", "true")
    assert result.returncode == 2 and "http://" in result.stderr
