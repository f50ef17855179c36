"""`wick top` in a real terminal, tmux, and into a pipe."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from harness import WICK, all_shown, burn, run, wait_until

QUICK = ["-F", "999", "--interval", "200ms"]


class Terminal:
    def __init__(self, folder, command):
        self.socket = folder / "tmux"
        script = (
            f"trap : INT; {command}; echo status $?; stty -a | grep -o ' -*echo '; exec sleep 600"
        )
        self.tmux("-f", "/dev/null", "-u", "new-session", "-d", "-x", 100, "-y", 24, script)

    def tmux(self, *words):
        result = run(
            "tmux",
            "-S",
            self.socket,
            *words,
            env={**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"},
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern, after=()):
        for key in after:
            self.tmux("send-keys", key)
        try:
            return wait_until(lambda: re.search(pattern, self.screen), pattern, timeout=30)
        except AssertionError as error:
            raise AssertionError(self.screen) from error


@pytest.fixture
def open_top(tmp_path):
    opened = []

    def start(*arguments):
        opened.append(Terminal(tmp_path, " ".join(map(str, [WICK, "top", *QUICK, *arguments]))))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.tmux("kill-server")


def test_keys_sort_group_search_and_drill_down(open_top, spawn, worker):
    alpha, beta = spawn(worker("alpha"), 100), spawn(worker("beta"), 100)
    top = open_top("-p", f"{alpha.pid},{beta.pid}")
    top.expect(r"from \d+ samples \(shares are good to.*\nall\n \*flat%.*\n.*_work\n.*_work\n")
    top.expect(r"\*cum%.*\n +0\.00% +[\d.]+ +(99|100)\.\d\d%", after="c")
    top.expect(r"service_name\n.* (alpha|beta)\n.* (alpha|beta)\n", after="s")
    top.expect(rf"process\n.* beta \({beta.pid}\)\n\n", after=[*"p/bet", "Enter"])
    top.expect(rf"all > process beta \({beta.pid}\)\n.*\n.* beta_work\n", after=["Enter", "c"])
    assert "alpha" not in top.screen
    top.expect(r"> beta_work: flat .*\n.* caller\n100\.00% .* enter\n", after=["Enter"])
    top.expect(r"> enter: flat (.*\n)+.* callee\n.* beta_work\n", after=["Enter"])
    top.expect(r"\nall\n.* process\n.*\)\n.*\)\n", after=["Left", "Left", "Left", "Escape"])
    second = top.expect(r"PAUSED.*\nall\n.*\n.*\n.* (\w+ \(\d+\))\n", after=["Space"])[1]
    frozen = top.screen
    burn(alpha.pid, 0.3)
    assert top.screen == frozen
    top.expect(re.escape(f"all > process {second}"), after=["Down", "Enter"])
    for width, height in [(3, 2), (60, 10)]:
        top.tmux("resize-window", "-x", width, "-y", height)
    top.expect(r"\APAUSED.*\n(.*\n){8}q quit.*\n\Z")
    top.expect(r"status 0\n echo", after="q")


def test_a_name_cannot_steer_the_terminal(open_top, spawn, worker, tmp_path):
    link = tmp_path / "é漢\x1b[2J"
    link.symlink_to(worker("alpha"))
    target = spawn(link, 100)
    top = open_top("-p", target.pid, "--by", "process")
    top.expect(re.escape(f"é漢\\x1b[2J ({target.pid})"))
    target.kill()
    top.expect(r"processes have ended\nstatus 0\n echo")


def test_tab_goes_round_the_profile_types(open_top, spawn, worker):
    pids = (
        f"{spawn(worker('alpha'), 100).pid},{spawn('sh', '-c', 'while :; do sleep 0.05; done').pid}"
    )
    top = open_top("-p", pids, "--profile", "offcpu,cpu", "--by", "comm")
    top.expect(r"\Aoffcpu: (.*\n)+.* sleep\n")
    top.expect(r"\Acpu: .*\n.*\n.*\n.* alpha\n", after=["Tab"])
    top.expect(r"\Aoffcpu: ", after=["Tab"])


def test_ctrl_c_gives_the_terminal_back(open_top, spawn, worker):
    top = open_top("-p", spawn(worker("alpha"), 100).pid)
    top.expect("alpha_work")
    top.expect(r"status 0\n echo", after=["C-c"])


def test_ctrl_z_gives_the_terminal_back_until_fg(tmp_path, spawn, worker):
    shell = Terminal(tmp_path, "PS1='ready$ ' bash --norc -i")
    try:
        command = f"{WICK} top {' '.join(QUICK)} -p {spawn(worker('alpha'), 100).pid}"
        shell.expect(r"ready\$")
        shell.expect("alpha_work", after=[command, "Enter"])
        shell.expect(r"Stopped(.*\n)+ready\$", after=["C-z"])
        assert "alpha_work" not in shell.screen
        shell.expect("alpha_work", after=["fg", "Enter"])
        shell.expect(r"\*cum%", after="c")
        shell.expect(r"ready\$ fg(.*\n)+ready\$", after="q")
    finally:
        shell.tmux("kill-server")


def test_another_sample_type_can_be_shown(spawn, worker):
    top = [WICK, "top", *QUICK, "-p", spawn(worker("alpha"), 100).pid, "-d", "400ms"]
    assert re.search(r"^samples: \d+ in ", run(*top, "--sample-type=samples").stdout, re.M)
    refused = run(*top, "--sample-type=delay")
    assert refused.returncode == 2 and "it has samples, cpu" in refused.stderr


def test_a_pipe_gets_plain_tables_until_its_reader_leaves(spawn, worker):
    target = spawn(worker("alpha"), 100)
    top = spawn(WICK, "top", *QUICK, "-p", target.pid, stdout=subprocess.PIPE)
    text = ""
    while text.count("alpha_work") < 2:
        line = top.stdout.readline()
        assert line
        text += line
    assert re.search(r"from \d+ samples .*\n\n.*function\n.*%  alpha_work\n", text)
    assert "\x1b" not in text
    assert "ncurses" not in Path(f"/proc/{top.pid}/maps").read_text()
    top.stdout.close()
    assert top.wait(60) == 0


def test_old_samples_leave_the_span(spawn, worker):
    target = spawn(worker("alpha"), 100)
    text = run(
        WICK, "top", *QUICK, "-p", target.pid, "-d", "4s", "--span", "400ms", "--by", "service"
    ).stdout
    assert re.search(r"100\.00% .* alpha\n", text)
    spans = [
        float(number) * (1 if unit == "s" else 1e-3)
        for number, unit in re.findall(r" in ([\d.]+)(m?s),", text)
    ]
    assert spans[-1] < 1.9


def test_a_dumb_terminal_gets_plain_text(spawn, worker):
    reader, terminal = pty.openpty()
    command = [WICK, "top", *QUICK, "-n", 1, "-d", "500ms", "-p", spawn(worker("alpha"), 100).pid]
    top = spawn(
        *command,
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "dumb"},
    )
    assert top.wait(60) == 0
    screen = all_shown(reader, terminal)
    assert "plain text" in screen and "alpha_work" in screen
