import contextlib
import fcntl
import itertools
import os
import signal
import subprocess

import pytest

from harness import WICK, WORKLOADS, Recording, run


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """One index cache for the whole run, and nothing that the caller's shell has set up."""
    # A shell starts a background job with these ignored, and its children could not trap them.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    os.environ["CACHE_DIRECTORY"] = str(tmp_path_factory.mktemp("cache"))
    for name in list(os.environ):
        prefixes = ("SUDO_", "DEBUGINFOD_", "WICK_", "KUBERNETES_")
        if name.startswith(prefixes) or name.lower().endswith("_proxy"):
            del os.environ[name]


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory):
    """Keeps the other workers' tests from running beside one that is marked `alone`."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if hasattr(request.config, "workerinput") else folder
    is_alone = request.node.get_closest_marker("alone")
    with (folder / "room.lock").open("w") as room:
        # Whoever waits for the room holds the door, so that nobody overtakes it.
        with (folder / "door.lock").open("w") as door:
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(room, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield


@pytest.fixture
def probed_threads():
    """Emulated CPUs crash threads that hit uprobes at once, so there they get one between them."""
    cpus = os.sched_getaffinity(0)
    if os.environ.get("EMULATED"):
        os.sched_setaffinity(0, [min(cpus)])
    yield
    os.sched_setaffinity(0, cpus)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of tests/workloads, once for each set of flags, with no frame pointers."""
    built = {}

    def compile_once(source, *flags, compiler="gcc", name=None):
        key = (source, *map(str, flags), compiler, name)
        if key not in built:
            source = WORKLOADS / source
            output = tmp_path_factory.mktemp("built") / (name or source.stem)
            base = ["-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", "-I", WORKLOADS]
            result = run(compiler, *base, "-o", output, source, *flags)
            assert result.returncode == 0, result.stderr
            built[key] = output
        return built[key]

    return compile_once


@pytest.fixture
def spawn():
    """Starts a process in a group of its own, which is killed when the test ends."""
    started = []

    def start(*command, **options):
        options = {"stdin": subprocess.DEVNULL, "text": True, "errors": "replace", **options}
        command = [str(word) for word in command]
        started.append(subprocess.Popen(command, start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def start_record(spawn, tmp_path):
    """Starts `wick record ARGUMENTS`, after the words of `prefix`. Always give it a target."""
    numbers = itertools.count()

    def start(*arguments, frequency=999, prefix=(), **options):
        output = tmp_path / f"profile-{next(numbers)}.pb.gz"
        log = output.with_suffix(".log")
        command = [*prefix, WICK, "record", "-F", frequency, "-o", output, *arguments]
        with log.open("w") as stderr:
            process = spawn(*command, stdout=subprocess.PIPE, stderr=stderr, **options)
        return Recording(process, output, log)

    return start


@pytest.fixture
def record(start_record):
    """Runs `wick record` to its end, as in record("--", program), and returns the profile."""
    return lambda *arguments, **options: start_record(*arguments, **options).wait()


@pytest.fixture(scope="session")
def worker(build):
    """A program called NAME that works in NAME_work(); all lie at the same addresses."""
    return lambda name, *flags: build("named_work.c", f"-DWORK={name}_work", *flags, name=name)
