"""Python frames, on real interpreters."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sysconfig
import urllib.request

import pytest

from containers import cgroup_tree, make_bundle
from harness import WICK, WORKLOADS, line_marked, run, tell, wait_until

CHAIN = WORKLOADS / "python" / "chain.py"
SCENES = WORKLOADS / "python" / "scenes.py"
SYSTEM_PYTHON = "/usr/bin/python3"
MODULE = "[runtime: python]"
UNKNOWN = "[unknown python function]"


def python_frames(sample):
    return [frame for frame in sample.frames if frame.module == MODULE]


def names(sample):
    return sample.chain(MODULE)


@pytest.fixture(scope="session")
def indexed(tmp_path_factory):
    """Has wick index a command's files once, so that no test depends on how long that takes."""
    done = set()

    def index(*command):
        if str(command) not in done:
            output = tmp_path_factory.mktemp("indexed") / "profile.pb.gz"
            work = ["-c", "import zlib; sum(range(5_000_000))"]
            result = run(WICK, "record", "-F", 999, "-o", output, "--", *command, *work)
            assert result.returncode == 0, result.stderr
            done.add(str(command))
        return command

    return index


@pytest.fixture
def record_scene(start_record):
    """Holds back the command's input until wick has noticed the interpreter."""

    def record(*arguments):
        recording = start_record("--log-level", "debug", *arguments, stdin=subprocess.PIPE)
        recording.wait_for_log("reading the python frames")
        return recording.wait()

    return record


@pytest.fixture
def scene(record_scene, indexed, python):
    def play(name, seconds=0.6, flags=()):
        profile = record_scene(*flags, "--", *indexed(python), SCENES, name, seconds)
        samples = profile.where(lambda sample: sample.user, comm="measured")
        assert samples.total > 100, profile.log
        return samples

    return play


@pytest.fixture
def lasting_scene(start_record, spawn, indexed):
    """For a scene that says when it is done, and then stays. Returns the recording."""

    def play(name, seconds, *flags, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [*indexed(SYSTEM_PYTHON), SCENES, name, seconds]
        gate = spawn("sh", "-c", 'read _; exec "$@"', "sh", *command, **pipes)
        recording = start_record("--log-level", "debug", "--pid", gate.pid, *flags, **options)
        tell(gate)
        recording.wait_for_log("reading the python frames")
        tell(gate)
        assert gate.stdout.readline() == "done\n"
        return recording

    return play


def assert_chain_is_exact(profile):
    expected = [tuple(frame) for frame in json.loads(profile.stdout)]
    assert len(expected) >= 100
    burn_lines = range(expected[-1][2] + 4, expected[-1][2] + 7)

    def is_exact(sample):
        *callers, leaf = python_frames(sample) or [None]
        found = [(frame.name, frame.file, frame.line) for frame in callers]
        between = sample.user[sample.user.index("level_50") :] if found == expected else []
        return (
            found == expected
            and (leaf.name, leaf.file) == ("Leaf.burn", expected[-1][1])
            and leaf.line in burn_lines
            and not sample.cut
            and "_PyEval_EvalFrameDefault" not in between
        )

    samples = profile.where(comm="measured")
    assert samples.total > 400, profile.log
    assert samples.share(is_exact) >= 0.99, samples.where(lambda s: not is_exact(s)).describe()
    return samples


@pytest.mark.parametrize("flags", [(), ("--table-memory", "0")], ids=["in-kernel", "late"])
def test_chain_is_exact(record_scene, indexed, python, tmp_path, flags):
    profile = record_scene(*flags, "--", *indexed(python), CHAIN, tmp_path / "levels.py", 1)
    samples = assert_chain_is_exact(profile)
    # The distribution's interpreter has no names for its static functions.
    if not python.is_system:
        in_place = re.compile(r"level_50;(.*;)?builtin_sorted;(.*;)?level_51;level_52;")
        assert samples.share(lambda sample: in_place.search(";".join(sample.user))) >= 0.99


def test_c_time_is_under_its_line_also_without_the_gil(scene):
    samples = scene("threads", 1)
    line = line_marked(SCENES, "compressing")
    deflating = samples.under("deflate")
    assert deflating.total > 200

    def is_in_place(sample):
        *_, caller = python_frames(sample) or [None]
        return (
            names(sample)[-3:] == ["Thread.run", "threads.<locals>.after_start", "compress"]
            and caller.line == line
            and sample.user.index("compress") < sample.user.index("deflate")
        )

    assert deflating.share(is_in_place) >= 0.99, deflating.describe()
    assert samples.where(lambda sample: "spin" in names(sample)).total > 200


def test_generators_and_tasks(scene):
    samples = scene("suspended").under("spin")
    chains = {tuple(names(sample)) for sample in samples}
    assert ("<module>", "suspended", "relay", "produce", "spin") in chains
    [task] = [chain for chain in chains if "produce" not in chain]
    assert task[-4:] == ("Handle._run", "serve", "handle", "spin")


def test_forked_workers_have_frames_from_their_first_sample(scene):
    samples = scene("forks", 1.6)
    parent = samples.where(lambda sample: "wait4" in ";".join(sample.user) or "fork" in sample.user)
    children = samples.where(lambda sample: "forked_work" in names(sample))
    assert len({sample.labels["pid"] for sample in children}) == 40
    assert (children.total + parent.total) / samples.total > 0.8, samples.describe()
    assert samples.share(lambda sample: names(sample)[:2] == ["<module>", "forks"]) >= 0.99


def test_an_interpreter_that_starts_beside_another_has_its_frames(start_record, spawn, indexed):
    """Once there is a runtime, each CPU remembers which processes had none."""
    (python,) = indexed(SYSTEM_PYTHON)
    shell = spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", stdin=subprocess.PIPE)
    recording = start_record("--log-level", "debug", "--pid", shell.pid)
    tell(shell, f"{python} -c 'import time; sum(range(10**7)); time.sleep(600)' &")
    recording.wait_for_log("reading the python frames")
    tell(shell, f"exec {python} {SCENES} spin 1")
    recording.wait_for_log(f"reading the python frames of process {shell.pid}")
    shell.communicate()
    samples = recording.stop().where(comm="measured")
    assert samples.share(lambda sample: names(sample) == ["<module>", "spin"]) >= 0.99


def test_names_are_qualified_and_in_any_script(scene):
    samples = scene("names").under("spin")
    assert {tuple(names(sample)) for sample in samples} == {
        (
            *("<module>", "names", "Café.__init__", "Café.__private", "Café.счёт"),
            *("logged.<locals>.wrapper", "Café.計算", "Café.計算.<locals>.𠮷", "spin"),
        )
    }


def test_reused_code_is_never_misnamed(scene):
    samples = scene("reuse", 0.8).under("spin")
    for sample in samples:
        caller, made = python_frames(sample)[2:4]
        assert made.file == f"{made.name}.py", names(sample)
        assert caller.name == ("even", "odd")[int(made.name[5:]) % 2]
    assert len({names(sample)[3] for sample in samples}) > 250


def test_reused_code_never_takes_its_successors_qualified_name(scene):
    made = [python_frames(sample)[2] for sample in scene("namesakes").under("spin")]
    assert len({frame.file for frame in made}) > 120
    for frame in made:
        assert frame.name in ("run", f"{frame.file[:-3]}.<locals>.run")


def test_reused_code_never_takes_its_successors_line(scene):
    made = [python_frames(sample)[2] for sample in scene("long_tables").under("spin")]
    assert len({frame.file for frame in made}) > 120
    for frame in made:
        assert frame.line in (0, int(frame.file.split("/")[1]))


def test_a_window_may_have_more_names_than_the_cache(lasting_scene):
    recording = lasting_scene("crowd", 2, "--buffer-size", "2MiB", frequency=299)
    frames = [
        frame
        for sample in recording.stop().where(comm="measured")
        for frame in python_frames(sample)
    ]
    # BPF cannot read a page that the kernel is moving. A cache that overflowed would lose thousands.
    assert sum(frame.name == UNKNOWN for frame in frames) < len(frames) / 1000
    assert len({frame.file for frame in frames}) > 33000


def test_subinterpreter_is_under_the_code_that_entered_it(scene):
    samples = scene("subinterpreter")
    inside = samples.under("inner")
    assert inside.total > 200, samples.describe()
    assert {tuple(names(sample)) for sample in inside} == {
        ("<module>", "subinterpreter", "<module>", "inner")
    }
    assert inside.share(lambda sample: "_PyEval_EvalFrameDefault" in sample.user) < 0.01
    after = samples.under("spin")
    assert {tuple(names(sample)) for sample in after} == {("<module>", "subinterpreter", "spin")}


def test_a_stack_past_the_limit_keeps_its_leaf_end(scene):
    samples = scene("deep", 0.3).under("spin")
    assert {sample.cut for sample in samples} == {"too deep"}
    assert all(set(names(s)[:-1]) == {"descend"} and len(names(s)) >= 500 for s in samples)


def test_garbage_gives_no_name(scene):
    samples = scene("garbage").under("spin")
    assert samples.share(lambda sample: names(sample)[2] == UNKNOWN) > 0.8
    assert {tuple(names(sample)[:2]) for sample in samples} == {("<module>", "garbage")}


def test_memory_that_never_answers_does_not_hold_up_the_profile(lasting_scene):
    recording = lasting_scene("unanswered", 0.3)
    recording.process.send_signal(signal.SIGINT)
    # For a read that is only slow it would wait a minute.
    recording.process.wait(timeout=45)
    samples = recording.wait().where(lambda sample: UNKNOWN in names(sample))
    assert samples.total > 150
    assert samples.whole_share > 0.99


def test_a_script_that_runs_for_a_second_is_readable(record, indexed, python):
    script = "import time\ndef work():\n while time.process_time() < 1: pass\nwork()"
    profile = record("--", *indexed(python), "-c", script, frequency=99)
    assert profile.share(lambda sample: names(sample) == ["<module>", "work"]) > 0.7


def test_runtimes_can_be_switched_off(record):
    profile = record("--runtimes", "none", "--", SYSTEM_PYTHON, SCENES, "spin", 0.2)
    assert not any(map(names, profile))
    assert profile.under("_PyEval_EvalFrameDefault").total > 50


def test_libpython_in_a_stripped_program(record_scene, build, indexed, tmp_path):
    library = f"-l:{sysconfig.get_config_var('INSTSONAME')}"
    program = build("python/embedding.c", library, "-s", name="accounting")
    assert_chain_is_exact(record_scene("--", *indexed(program), CHAIN, tmp_path / "levels.py", 0.7))


def test_a_thread_that_has_left_python_has_no_python_frames(record, build, indexed):
    program = build("python/visitor.c", f"-l:{sysconfig.get_config_var('INSTSONAME')}")
    profile = record("--", *indexed(program))
    assert profile.under("visit").under("<module>").total > 20
    after = profile.under("work_after_python")
    assert after.total > 150
    assert after.share(lambda sample: names(sample) or sample.cut) < 0.01, after.describe()


def test_renamed_in_a_container(record_scene, indexed, tmp_path):
    copy = shutil.copy(SYSTEM_PYTHON, tmp_path / "billing")
    indexed(copy)
    with cgroup_tree() as tree:
        script = "PYTHONHOME=/usr /app/billing /app/chain.py /dev/shm/levels.py 0.7"
        files = {"/app/billing": copy, "/app/chain.py": CHAIN}
        command = make_bundle(tmp_path, files, script, f"{tree}/one")
        library = sysconfig.get_path("stdlib")
        spec = json.loads((tmp_path / "config.json").read_text())
        spec["mounts"].append(
            {"destination": library, "source": library, "options": ["bind", "ro"]}
        )
        (tmp_path / "config.json").write_text(json.dumps(spec))
        assert_chain_is_exact(record_scene("--", *command))


APPLICATION = """
import time
def render():
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass
def application(environment, start):
    render()
    start("200 OK", [])
    return [b"done"]
"""


def test_uwsgi_workers(start_record, spawn, tmp_path):
    (tmp_path / "shop.py").write_text(APPLICATION)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        flags = f"--plugin python3 --master --processes 2 --threads 2 --http-socket fd://{number}"
        server = spawn(
            "uwsgi", *flags.split(), "--wsgi-file", tmp_path / "shop.py", pass_fds=[number]
        )

    def ask():
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=60).read() == b"done"

    wait_until(ask, "uWSGI")
    # The first run leaves the files indexed.
    for requests in (4, 30):
        recording = start_record("--pid", server.pid)
        assert all(ask() for _ in range(requests))
        profile = recording.stop()

    def is_in_place(sample):
        return re.search(r"uwsgi_request_wsgi;.*application;render", ";".join(sample.user))

    assert profile.share(is_in_place) > 0.6, profile.describe()


@pytest.mark.parametrize(
    ("version", "notice"),
    [
        ("0x036300f0", "is Python 3.99, and wick reads the releases from 3.8 to 3.15"),
        ("0x030e00a1", "is a preview of Python 3.14"),
        ("0x030b00f0", "is a build of Python 3.11 whose layout is not the usual one"),
        ("0x030d00f0", "is a build of Python 3.13 whose layout is not the usual one"),
    ],
)
def test_unknown_build_keeps_native_frames_and_gets_one_notice(record, build, version, notice):
    program = build("python/impostor.c", f"-DVERSION={version}", "-rdynamic")
    record("--", program)  # Its index is then ready before the processes below have ended.
    profile = record("--", "sh", "-c", f"{program} & {program}; wait; {program}")
    assert profile.log.count(notice) == 1, profile.log
    samples = profile.under("PyEval_EvalCode")
    assert samples.total > 300
    assert samples.whole_share > 0.99
