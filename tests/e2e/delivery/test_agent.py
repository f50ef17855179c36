"""The command itself, and the profiles that it keeps without a backend."""

from pathlib import Path

import pytest

from harness import WICK, wait_until

from .test_failures import on_small_disk

URL = "http://127.0.0.1:1"


def test_defaults(make_agent, busy):
    """In namespaces of its own, where the default folder and port are free."""
    script = 'mount -t tmpfs none /var/lib && ip link set lo up && exec "$@"'
    agent = make_agent()
    agent.command = [
        "unshare",
        "--mount",
        "--net",
        "sh",
        "-c",
        script,
        "-",
        WICK,
        "agent",
        "-p",
        str(busy.pid),
    ]
    del agent.env["CACHE_DIRECTORY"]
    agent.start()
    assert "sampling at 19 Hz in windows of 10s; data in /var/lib/wick\n" in agent.log
    assert agent.port == 7171
    wait_until(Path(f"/proc/{agent.process.pid}/root/var/lib/wick/cache").exists, "the cache")
    libraries = Path(f"/proc/{agent.process.pid}/maps").read_text()
    assert not any(
        name in libraries for name in ("libcurl", "libmicrohttpd", "libssl", "libgnutls")
    )
    agent.stop()


def test_two_agents_share_neither_a_folder_nor_a_port(make_agent):
    first = make_agent().start()
    status, message = make_agent("--data-dir", first.data_dir).refusal()
    assert status == 1 and "another agent is using" in message
    status, message = make_agent("--listen", f"127.0.0.1:{first.port}").refusal()
    assert status == 1 and "Address already in use; give --listen" in message


def test_with_nowhere_to_put_profiles_it_does_not_start(make_agent, tmp_path):
    disk = tmp_path / "disk"
    status, message = make_agent("--data-dir", disk, wrapper=on_small_disk(disk, "ro")).refusal()
    assert status == 1 and "Read-only file system; give --data-dir" in message


def hiding(*patterns):
    """Runs a command that finds these libraries empty."""
    files = {
        path.resolve() for pattern in patterns for path in Path("/usr/lib").glob(f"*/{pattern}")
    }
    script = "".join(f"mount --bind /dev/null {path} && " for path in files)
    return ["unshare", "--mount", "sh", "-c", f'{script}exec "$@"', "-"]


def test_a_missing_library_is_named(make_agent):
    status, message = make_agent("--pyroscope", URL, wrapper=hiding("libcurl*.so.4")).refusal()
    assert status == 1 and "install the package libcurl4" in message

    agent = make_agent(wrapper=hiding("libmicrohttpd.so.12")).start()
    with pytest.raises(ConnectionError):
        agent.get("/metrics")
    agent.wait_for_log("install the package libmicrohttpd12")
    wait_until(agent.kept, "kept files")
    agent.stop()


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--pyroscope", "localhost:4040"], "must start with http://"),
        (["--parca", "http://127.0.0.1:99999"], "no valid port"),
        (["--otlp", "http://me:hunter2@127.0.0.1:1"], "--otlp-password-file"),
        (["--otlp", f"{URL}?token=hunter2"], "token in a file"),
        (["--otlp", URL, "--otlp", URL], "given twice"),
        (["--otlp", URL, "--otlp-user", "me:hunter2"], "password in a file"),
        (["--otlp", URL, "--otlp-user", "me"], "--otlp-password-file"),
        (["--otlp", URL, "--otlp-header", "Authorization: Bearer hunter2"], "--otlp-header-file"),
        (["--otlp", URL, "--otlp-header", "A: b\r\nHost: hunter2"], "printable ASCII"),
        (["--otlp", URL, "--otlp-header", "A=b"], "not a header"),
        (["--otlp", URL, "--otlp-tenant", "a\nB: c"], "printable ASCII"),
        (["--otlp", URL, "--otlp-token-file", "hunter2"], "No such file"),
        (["--otlp", URL, "--otlp-token-file", "/dev/null"], "one line"),
        (["--otlp", URL, "--otlp-token-file", "/dev/zero"], "too large"),
        (["--otlp", URL, "--otlp-ca-file", "/dev/null"], "https://"),
        (
            ["--otlp", "https://127.0.0.1:1", "--otlp-ca-file", "missing.pem"],
            "cannot read missing.pem",
        ),
        (["--otlp-tenant", "a"], "add --otlp URL"),
        (["--parca", URL, "--parca-protocol", "http"], "give grpc or grpc-web"),
        (["--label", "region"], "region=eu-west"),
        (["--label", "__name__=x"], "cannot name a label"),
        (["--label", "a=1", "--label", "a=2"], "given twice"),
        (["--label", "a=\udcff"], "UTF-8"),
        (["--listen", "7171"], "127.0.0.1:7171"),
        (["--interval", "10"], "such as 500ms"),
        (["--pyroscop", URL], "did you mean --pyroscope?"),
    ],
)
def test_wrong_usage_gets_one_message_with_a_remedy(make_agent, flags, remedy):
    agent = make_agent(*flags)
    status, message = agent.refusal()
    assert status == 2 and remedy in message and "hunter2" not in message
    assert not agent.data_dir.exists()
