"""What a person at a terminal meets: help, mistakes, outputs and summaries."""

import fcntl
import gzip
import os
import pty
import re
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import WICK, all_shown, burn, run, wait_until
from pprof import Profile

NOBODY = 65534


def assert_refused(result, status, *phrases):
    assert result.returncode == status, result.stderr
    errors = [line for line in result.stderr.splitlines() if "sampling at" not in line]
    assert len(errors) == 1, result.stderr
    for phrase in phrases:
        assert phrase in errors[0]


@pytest.mark.parametrize(
    "command", [[], ["agent"], ["record"], ["top"], ["report"], ["diff"], ["check"]], ids=str
)
def test_help_has_examples(command):
    result = run(WICK, *command, "--help")
    assert result.returncode == 0
    assert re.search(r"Examples:\n +(sudo )?wick ", result.stdout)
    assert max(map(len, result.stdout.splitlines())) <= 100


def test_version():
    assert re.fullmatch(r"wick \d+\.\d+\.\d+\n", run(WICK, "--version").stdout)


@pytest.mark.parametrize(
    "words, status, phrases",
    [
        ("recrod", 2, ["unknown command", "wick record"]),
        ("record --frequncy 9 -- true", 2, ["--frequncy", "did you mean --frequency"]),
        ("record --freq 9 -- true", 2, ["did you mean --frequency"]),
        ("record -Z -- true", 2, ["unknown flag -Z", "--help"]),
        ("record -p 1 -F", 2, ["--frequency", "missing"]),
        ("record -F fast -- true", 2, ['"fast"', "whole number"]),
        ("record -F 0 -- true", 2, ["out of range", "1 to"]),
        ("record -F -5 -- true", 2, ['"-5"']),
        ("record -d 10 -- true", 2, ['"10"', "10s"]),
        ("record --max-depth 1001 -- true", 2, ["1 to 1000"]),
        ("record --unwind dwarf -- true", 2, ["auto or fp"]),
        ("record --profile gpu -- true", 2, ['"gpu"', "cpu"]),
        ("record --pid 12x", 2, ['"12x"', "process id"]),
        ("record --pid 4194303", 1, ["no process 4194303"]),
        ("record --cgroup /etc", 1, ["/etc is not a cgroup"]),
        ("record -o out.png -- true", 2, ["out.png", ".pb.gz"]),
        ("record -o missing/out.pb.gz -- true", 1, ["missing/out.pb.gz", "No such file"]),
        ("record -o /proc/out.pb.gz -- true", 1, ["cannot write /proc/out.pb.gz"]),
        ("record -o missing/ --format folded -- true", 1, ["cannot write missing/"]),
        (
            "record --match comm='x' -- dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none",
            1,
            ["passed the filter"],
        ),
        ("record -- no-such-program", 127, ["no-such-program", "not found"]),
        ("record -- /etc/passwd", 126, ["/etc/passwd", "Permission denied"]),
        ("report", 2, ["wick report FILE"]),
        ("report a b", 2, ['unexpected argument "b"']),
        ("report missing.pb.gz", 1, ["missing.pb.gz", "No such file"]),
        ("report /etc/passwd", 1, ["not a usable profile"]),
        ("report /dev/null", 1, ["empty"]),
        ("report /dev/zero", 1, ["more than 256MiB"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_one_message_and_leaves_nothing(words, status, phrases, tmp_path):
    assert_refused(run(WICK, *words.split(), cwd=tmp_path), status, *phrases)
    assert not list(tmp_path.iterdir())


def without(*capabilities):
    dropped = ",".join(f"-{name}" for name in capabilities)
    return ["setpriv", "--bounding-set", dropped, "--inh-caps", "-all"]


HIDE_BTF = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs none /sys/kernel/btf && exec "$@"',
    "-",
]


@pytest.mark.parametrize("command", ["check", "record"])
@pytest.mark.parametrize(
    "prefix, phrases",
    [
        pytest.param(without("all"), ["privilege", "sudo"], id="no privilege"),
        pytest.param(without("sys_admin", "bpf"), ["needs CAP_BPF"], id="no CAP_BPF"),
        pytest.param(without("sys_admin", "perfmon"), ["needs CAP_PERFMON"], id="no CAP_PERFMON"),
        pytest.param(HIDE_BTF, ["BTF", "CONFIG_DEBUG_INFO_BTF"], id="no BTF"),
        pytest.param(["unshare", "--pid", "--fork"], ["/proc", "--mount-proc"], id="foreign /proc"),
        pytest.param(["unshare", "--map-root-user"], ["user namespace"], id="user namespace"),
    ],
)
def test_an_unfit_host_is_named_and_nothing_is_touched(command, prefix, phrases, tmp_path):
    output, marker = tmp_path / "kept.pb.gz", tmp_path / "ran"
    output.write_text("precious")
    arguments = ["-o", output, "--", "touch", marker] if command == "record" else []
    assert_refused(run(*prefix, WICK, command, *arguments), 1, *phrases)
    assert output.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [output]


def test_check_reports_programs_and_limits():
    result = run(WICK, "check")
    assert result.returncode == 0, result.stderr
    assert re.search(r"sample_cpu: [1-9]\d+ instructions verified", result.stdout)
    limited = run(*without("sys_ptrace"), WICK, "check")
    assert limited.returncode == 0
    assert re.search(r"limited .*CAP_SYS_PTRACE", limited.stdout)


def test_an_empty_profile_is_no_success(spawn, tmp_path):
    output = tmp_path / "kept.pb.gz"
    output.write_text("precious")
    sleeper = spawn("sh", "-c", "echo; read never", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    sleeper.stdout.readline()
    result = run(WICK, "record", "-d", "200ms", "-p", sleeper.pid, "-o", output)
    assert_refused(result, 1, "no samples", "--frequency")
    assert output.read_text() == "precious"


def test_a_full_disk_keeps_the_old_file_and_the_other_outputs(worker, tmp_path):
    small, other = tmp_path / "small", tmp_path / "other.folded"
    small.mkdir()
    script = f"""mount -t tmpfs -o size=4k none {small} && echo precious >{small}/kept.pb.gz
        {WICK} record -F 999 -o {small}/kept.pb.gz -o {other} -- {worker("busy")} 0.2
        echo $?; cat {small}/*; ls -A {small}"""
    result = run("unshare", "--mount", "sh", "-c", script)
    assert result.stdout.split() == ["1", "precious", "kept.pb.gz"]
    assert "No space left" in result.stderr
    assert "busy_work" in other.read_text()


@pytest.mark.parametrize("ending, status", [("exit 42", 42), ("kill -SEGV $$", 128 + 11)])
def test_it_exits_as_the_command_did(start_record, worker, ending, status):
    recording = start_record("--", "sh", "-c", f"ulimit -c 0; {worker('busy')} 0.1; {ending}")
    assert recording.wait(status).under("busy_work").total > 0


def test_a_duration_ends_the_command(record, worker):
    profile = record("-d", "500ms", "--", worker("busy"), 100)
    assert 0.5e9 <= profile.message.duration_nanos < 5e9
    assert not Path(f"/proc/{profile.under('busy_work')[0].labels['pid']}").exists()


def test_a_signal_reaches_the_command_and_the_profile_is_kept(start_record, worker):
    recording = start_record("--", "sh", "-c", f"echo $$; exec {worker('busy')} 100")
    burn(int(recording.process.stdout.readline()), 0.2)
    recording.process.send_signal(signal.SIGTERM)
    assert recording.wait(128 + signal.SIGTERM).under("busy_work").total > 100


def test_an_interrupted_command_has_all_the_time_it_needs(start_record, worker):
    script = (
        f"trap 'sleep 5.5; exit 7' INT; {worker('busy')} 0.1; echo; while :; do sleep 0.1; done"
    )
    recording = start_record("--", "sh", "-c", script)
    recording.process.stdout.readline()
    recording.process.send_signal(signal.SIGINT)
    assert recording.wait(7).under("busy_work").total > 0


def test_nohup_protects_a_recording(start_record, worker):
    recording = start_record("--", worker("busy"), 0.5, prefix=["nohup"])
    recording.process.send_signal(signal.SIGHUP)
    recording.wait().under("busy_work").expect_seconds(0.5, rel=0.1)


def test_the_profile_is_saved_when_nobody_reads_the_messages(worker, tmp_path):
    output = tmp_path / "out.pb.gz"
    run("sh", "-c", f"{WICK} record -F 999 -o {output} -- {worker('busy')} 0.3 2>&1 | head -1")
    assert Profile.read(output).under("busy_work").total > 0


def test_ctrl_c_ends_a_write_that_nobody_reads_and_files_are_kept(spawn, worker, tmp_path):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    outputs = ["-o", "-", "--format", "folded", "-o", kept := tmp_path / "kept.pb.gz"]
    process = spawn(WICK, "record", *outputs, "--", worker("brief"), 0.2, stdout=writer)
    wait_until(kept.exists, "the file")
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll(), "wick to end")
    assert process.returncode == -signal.SIGINT
    assert Profile.read(kept).under("brief_work").total
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_gets_the_profile_alone(worker, tmp_path, name):
    log = tmp_path / "log"
    log.write_text("earlier 1\n")
    command = f"sh -c 'echo chatter; {worker('busy')} 0.1'"
    result = run("sh", "-c", f"{WICK} record -F 999 -o {name} --format folded -- {command} >>{log}")
    assert re.fullmatch(r"earlier 1\n((busy|sh|wick);.* \d+\n)+", log.read_text())
    assert "chatter" in result.stderr


def test_under_sudo_the_invoking_user_runs_the_command_and_owns_the_output(tmp_path):
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    script = "id -u; id -G; grep CapEff /proc/self/status; head -c 50000000 /dev/urandom >/dev/null"
    result = run(WICK, "record", "-F", 999, "--", "sh", "-c", script, env=environment, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [str(NOBODY), str(NOBODY), "CapEff:", "0" * 16]
    [output] = tmp_path.iterdir()
    assert re.fullmatch(r"wick-\d{8}-\d{6}\.pb\.gz", output.name)
    assert (output.stat().st_uid, output.stat().st_gid) == (NOBODY, NOBODY)


def test_replacing_a_file_keeps_its_mode_and_the_link_to_it(record, worker, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.pb.gz"
    real.touch(mode=0o640)
    link.symlink_to(real)
    record("-o", link, "--", worker("busy"), 0.1)
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert Profile.read(real).under("busy_work").total > 0


def test_a_terminal_gets_progress_and_a_summary(worker, tmp_path):
    reader, terminal = pty.openpty()
    with tempfile.TemporaryFile() as stdout:
        command = [WICK, "record", "-o", tmp_path / "out.pb.gz", "--", worker("busy"), "1"]
        subprocess.run(command, stdout=stdout, stderr=terminal, check=True, timeout=120)
    screen = all_shown(reader, terminal)
    assert re.search(r"\r\x1b\[Krecording: \d+s, [1-9]\d* samples", screen)
    assert re.search(r"\d+ samples in .*% of stacks whole, .*% of frames named, 0 lost", screen)
    assert re.search(r"\d%  busy_work", screen)


@pytest.fixture
def recorded(build, record, tmp_path):
    script = f"{build('split.c')} 0.5; {build('in_kernel.c')} 0.1"
    return record("-o", tmp_path / "out.folded", "--", "sh", "-c", script)


def test_folded_lines_run_from_the_process_to_the_leaf(recorded, tmp_path):
    want = {}
    for sample in recorded:
        names = [frame.name + "_[k]" * frame.is_kernel for frame in sample.frames]
        line = ";".join([sample.labels["comm"], *names])
        want[line] = want.get(line, 0) + sample.count
    text = (tmp_path / "out.folded").read_text()
    assert text == "".join(f"{line} {count}\n" for line, count in sorted(want.items()))
    assert "vfs_read_[k]" in text
    assert run(WICK, "report", recorded.path, "-o", "-", "--format", "folded").stdout == text
    assert "recording:" not in recorded.log


def test_report_has_flat_and_cumulative_shares(recorded):
    table = run(WICK, "report", recorded.path, "-n", 0).stdout
    assert f"from {recorded.total} samples" in table
    rows = re.findall(r"([\d.]+)% +\S+ +([\d.]+)%  (.*)", table)
    shares = {name: (float(flat), float(cumulative)) for flat, cumulative, name in rows}
    for name in ("leaf", "thirty", "main"):
        flat = 100 * recorded.share(lambda sample, name=name: sample.frames[-1].name == name)
        cumulative = 100 * recorded.under(name).total / recorded.total
        assert shares[name] == pytest.approx((flat, cumulative), abs=0.006)
    assert rows[0][2] == "leaf"
    by_cumulative = run(WICK, "report", recorded.path, "--sort", "cum").stdout
    order = [float(share) for share in re.findall(r"([\d.]+)%  [^ ]", by_cumulative)]
    assert order == sorted(order, reverse=True) and len(order) == min(30, len(rows))


def test_report_reads_plain_pprof_and_names_damage(recorded, tmp_path):
    packed = recorded.path.read_bytes()
    table = run(WICK, "report", recorded.path).stdout
    assert (
        run(WICK, "report", "-", input=gzip.decompress(packed), text=False, errors=None).stdout
        == table.encode()
    )
    damaged = tmp_path / "damaged.pb.gz"
    for data, phrase in [
        (packed[:-20], "cut short"),
        (packed[:-8] + bytes(8), "damaged gzip"),
        (gzip.decompress(packed)[:-3], "not a usable profile"),
    ]:
        damaged.write_bytes(data)
        assert_refused(run(WICK, "report", damaged), 1, phrase)


def test_names_from_outside_stay_text(build, record, tmp_path):
    folded = tmp_path / "out.folded"
    profile = record("-o", folded, "--", build("lifetimes.c"), "renames", "a;b\n\x1b[2J")
    assert "\na:b\\x0a\\x1b[2J;_start;" in "\n" + folded.read_text()
    profile.message.string_table[profile.strings.index("main")] = "ma\x1b[2Jin"
    (tmp_path / "hostile.pprof").write_bytes(profile.message.SerializeToString())
    table = run(WICK, "report", tmp_path / "hostile.pprof").stdout
    assert "ma\\x1b[2Jin" in table and "\x1b" not in table
