"""What `make install` puts in place, and that the files under deploy/ agree with wick."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import ROOT, WICK, run
from test_service import MINIMUM

DEPLOY = ROOT / "deploy"


def make(target, prefix):
    build = Path(WICK).parent
    result = run("make", "-C", ROOT, "-o", WICK, target, f"BUILD={build}", f"PREFIX={prefix}")
    assert result.returncode == 0, result.stderr


def commands():
    return re.findall(r"^  (\w+)  ", run(WICK, "--help").stdout, re.M)


def flags_of(command):
    return set(re.findall(r"^ {2,6}(?:-., )?(--[\w-]+)", run(WICK, command, "--help").stdout, re.M))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    make("install", prefix)
    return prefix


def test_the_unit_points_at_what_was_installed(prefix):
    unit = (prefix / "lib/systemd/system/wick.service").read_text()
    program, config = re.search(r"^ExecStart=(\S+) agent --config (\S+)", unit, re.M).groups()
    assert (program, config) == (f"{prefix}/bin/wick", f"{prefix}/etc/wick/wick.yaml")
    result = run(program, "check", "--config", config)
    assert result.returncode == 0, result.stderr


def test_the_configuration_outlives_a_reinstall_and_an_uninstall(tmp_path):
    config = tmp_path / "etc/wick/wick.yaml"
    make("install", tmp_path)
    config.write_text("frequency: 7\n")
    make("install", tmp_path)
    make("uninstall", tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [config]
    assert config.read_text() == "frequency: 7\n"


def test_the_manual_has_an_entry_for_every_flag(prefix):
    page = run("groff", "-ww", "-man", "-Tascii", "-P-cbou", prefix / "share/man/man1/wick.1")
    assert page.stderr == ""
    parts = re.split(r"^   wick (\w+)$", page.stdout, flags=re.M)[1:]
    sections = dict(zip(parts[::2], parts[1::2]))
    assert list(sections) == commands()
    for command, text in sections.items():
        assert set(re.findall(r"^ {7}(?:-., )?(--[\w-]+)", text, re.M)) >= flags_of(command)


def complete_in_bash(prefix, line):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _wick; echo "${COMPREPLY[@]}"'
    words = line.replace("=", " = ").split(" ")
    completion = prefix / "share/bash-completion/completions/wick"
    return set(run("bash", "-c", script, completion, WICK, *words, cwd=prefix).stdout.split())


def complete_in_zsh(prefix, line):
    """Types the line and a Tab at a real prompt, and collects what is offered."""
    setup = f"""
        fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D
        compadd() {{
            if [[ $* = (|*' ')-[ADO]' '* ]]; then builtin compadd "$@"; return; fi
            local -a found; builtin compadd -O found "$@"; print -l -- $found >>{prefix}/offers
            builtin compadd "$@"
        }}
        : >{prefix}/offers; comppostfuncs=(finish); finish() {{ print fini''shed }}
    """
    (prefix / ".zshrc").write_text(setup)
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    environment = {**os.environ, "ZDOTDIR": str(prefix), "TERM": "vt100"}
    shell = subprocess.Popen(["setsid", "-c", "zsh", "-di"], cwd=prefix, env=environment, **streams)
    try:
        os.write(ours, f"{WICK} {line}\t".encode())
        shown = b""
        while b"finished" not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536)
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)
    return set((prefix / "offers").read_text().split())


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion_offers_commands_flags_and_values(prefix, complete):
    assert complete(prefix, "re") == {name for name in commands() if name.startswith("re")}
    assert complete(prefix, "agent --") == flags_of("agent") | {"--help"}
    assert complete(prefix, "record --unwind ") == {"auto", "fp"}
    assert complete(prefix, "record --demangle=f") == {"full"}
    assert complete(prefix, "agent --data-dir sh") == {"share"}


def test_every_deployment_asks_for_the_same_capabilities():
    unit = (DEPLOY / "systemd/wick.service").read_text()
    for setting in ("AmbientCapabilities", "CapabilityBoundingSet"):
        listed = " ".join(re.findall(rf"^{setting}=(.*)", unit, re.M)).lower()
        assert set(re.findall(r"cap_(\w+)", listed)) == MINIMUM | {"sys_admin"}
    expected = {name.upper() for name in MINIMUM} | {"SYS_ADMIN", "SETUID", "SETGID"}
    compose = yaml.safe_load((DEPLOY / "container/compose.yaml").read_text())
    assert set(compose["services"]["wick"]["cap_add"]) == expected
    values = yaml.safe_load((DEPLOY / "helm/wick/values.yaml").read_text())
    assert set(values["securityContext"]["capabilities"]["add"]) == expected | {"SYS_RESOURCE"}


def test_the_chart_and_the_manifests_are_of_this_version():
    version = run(WICK, "--version").stdout.split()[1]
    assert yaml.safe_load((DEPLOY / "helm/wick/Chart.yaml").read_text())["appVersion"] == version
    *_, daemon_set = yaml.safe_load_all((DEPLOY / "kubernetes/wick.yaml").read_text())
    (container,) = daemon_set["spec"]["template"]["spec"]["containers"]
    assert container["image"].endswith(f":{version}")
    assert {arg.split("=")[0] for arg in container["args"][1:]} <= flags_of("agent")
