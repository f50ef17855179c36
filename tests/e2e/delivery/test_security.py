"""TLS, authentication, proxies, and where secrets must not go."""

import base64
from pathlib import Path

import pytest

from harness import wait_until

from .agents import by_window
from .fakes import Answer
from .tls import Authority

SECRET = "hunter2-s3cret"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls"))


def client_flags(name, tls):
    return [f"--{name}-cert-file", tls.client_cert, f"--{name}-key-file", tls.client_key]


def assert_not_shown(agent, *secrets):
    shown = [agent.log, Path(f"/proc/{agent.process.pid}/cmdline").read_text()]
    shown += [agent.get(path)[1] for path in ("/metrics", "/healthz")]
    assert [text for text in shown for secret in secrets if secret in text] == []


def test_a_private_authority_and_a_client_certificate(make_agent, make_fake, tls):
    fakes = {"pyroscope": make_fake("http", tls), "parca": make_fake("grpc", tls)}
    flags = []
    for name, fake in fakes.items():
        flags += [f"--{name}", fake.url, f"--{name}-ca-file", tls.ca_cert, *client_flags(name, tls)]
    agent = make_agent(*flags, "--history").start()
    wait_until(lambda: all(len(fake.profiles) >= 3 for fake in fakes.values()), "profiles")
    agent.stop()
    for fake in fakes.values():
        assert by_window(fake.profiles) == agent.kept_windows()
        assert len({request.peer for request in fake.requests}) == 1


def test_a_server_that_cannot_be_verified_gets_nothing(make_agent, make_fake, tls):
    fake = make_fake("http", tls)
    unknown_authority = ["--pyroscope", fake.url, *client_flags("pyroscope", tls)]
    wrong_name = ["--otlp", f"https://localhost:{fake.port}", "--otlp-ca-file", tls.ca_cert]
    agent = make_agent(*unknown_authority, *wrong_name, *client_flags("otlp", tls)).start()
    agent.wait_for_log("pyroscope: cannot push .* certificate .* --pyroscope-ca-file")
    agent.wait_for_log("otlp: cannot push .* check the host's name")
    assert fake.requests == []


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_token_rotates_and_nothing_is_lost(make_agent, make_fake, tmp_path, protocol):
    def check_token(request):
        given = request.headers["authorization"]
        return given != "Bearer new" and Answer(401, f"{given} has expired")

    fake = make_fake(protocol)
    fake.intercept = check_token
    token = tmp_path / "token"
    token.write_text(f"\ufeff{SECRET}\r\n")
    flags = ["--otlp", fake.url, "--otlp-protocol", protocol, "--otlp-token-file", token]
    agent = make_agent(*flags, "--history", "--log-level", "debug").start()
    agent.wait_for_log(r"Bearer \*+ has expired")
    assert fake.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert_not_shown(agent, SECRET)
    token.unlink()
    agent.wait_for_log("--otlp-token-file: cannot read")
    token.write_text("new\n")
    wait_until(lambda: fake.profiles, "profiles")
    agent.wait_for_empty_spool()
    agent.stop()
    assert by_window(fake.profiles) == agent.kept_windows()


def test_a_password_a_tenant_and_headers_go_only_to_their_backend(make_agent, make_fake, tmp_path):
    fake, other = make_fake(), make_fake()
    fake.intercept = lambda request: Answer(403, f"{request.headers['authorization']} {SECRET} k3y")
    headers = tmp_path / "headers"
    headers.write_text("\ufeff# A comment\r\nX-Api-Key: k3y\r\n\r\n")
    flags = ["--pyroscope", fake.url, "--pyroscope-user", "1234", "--pyroscope-tenant", "team-a"]
    flags += ["--pyroscope-header=X-Team: payments", "--pyroscope-header-file", headers]
    env = {"WICK_PYROSCOPE_PASSWORD": SECRET, "WICK_OTLP_TOKEN": "abc"}
    agent = make_agent(*flags, "--otlp", other.url, env=env).start()
    agent.wait_for_log("HTTP 403")
    wait_until(lambda: other.requests, "a request")
    basic = base64.b64encode(f"1234:{SECRET}".encode()).decode()
    extra = {"x-scope-orgid": "team-a", "x-team": "payments", "x-api-key": "k3y"}
    assert {"authorization": f"Basic {basic}", **extra}.items() <= fake.requests[0].headers.items()
    assert other.requests[0].headers["authorization"] == "Bearer abc"
    assert not extra.keys() & other.requests[0].headers.keys()
    assert_not_shown(agent, SECRET, basic, "k3y", "payments")
    assert not any(
        SECRET.encode() in path.read_bytes() for path in wait_until(agent.spooled, "spooled pushes")
    )


def test_a_redirect_is_not_followed(make_agent, make_fake):
    fake, elsewhere = make_fake(), make_fake()
    location = {"Location": f"{elsewhere.url}/push.v1.PusherService/Push"}
    fake.intercept = lambda request: Answer(307, headers=location)
    agent = make_agent("--pyroscope", fake.url, env={"WICK_PYROSCOPE_TOKEN": SECRET}).start()
    agent.wait_for_log("HTTP 307, a redirect")
    assert elsewhere.requests == []


def test_a_proxy_and_its_exclusions(make_agent, make_fake):
    proxy, behind, direct = make_fake(), make_fake(), make_fake()
    env = {"http_proxy": f"http://me:{SECRET}@127.0.0.1:{proxy.port}", "no_proxy": "localhost"}
    flags = ["--pyroscope", behind.url, "--otlp", f"http://localhost:{direct.port}"]
    agent = make_agent(*flags, env=env).start()
    wait_until(lambda: proxy.profiles and direct.profiles, "profiles")
    assert {request.headers["host"] for request in proxy.requests} == {f"127.0.0.1:{behind.port}"}
    assert "proxy-authorization" in proxy.requests[0].headers
    assert "proxy-authorization" not in direct.requests[0].headers
    assert behind.requests == []
    assert_not_shown(agent, SECRET)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_grpc_tunnels_through_a_proxy(make_agent, make_fake, make_relay, tls, scheme):
    fake = make_fake("grpc", tls if scheme == "https" else None)
    proxy = make_relay(fake, "tunnel")
    flags = ["--parca-ca-file", tls.ca_cert, *client_flags("parca", tls)] * (scheme == "https")
    make_agent("--parca", fake.url, *flags, env={f"{scheme}_proxy": proxy.url}).start()
    wait_until(lambda: len(fake.profiles) >= 3, "profiles")
    assert proxy.connections == 1


def test_a_mistyped_proxy_does_not_show_its_password(make_agent, fake):
    env = {"http_proxy": f"http://me:{SECRET}@127.0.0.1:port"}
    agent = make_agent("--pyroscope", fake.url, env=env).start()
    agent.wait_for_log("cannot push .*proxy")
    assert_not_shown(agent, SECRET)
