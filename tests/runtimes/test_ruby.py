"""Ruby's frames, from real interpreters."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, line_marked, run, wait_until

from .rubies import SCRIPTS, is_ruby, measure, names, ruby_frames, write_chain

SPIN = "Object#spin"
on_both_paths = pytest.mark.parametrize(
    "flags", [(), ("--table-memory", "0")], ids=["kernel", "user space"]
)


@pytest.fixture
def profile_of(start_record, tmp_path):
    return lambda *command, **options: measure(start_record, tmp_path, *command, **options)


@pytest.fixture(scope="session")
def extension(build):
    return build("ruby_extension.c", "-shared", "-fPIC", name="extension.so")


def yjit_flags(ruby):
    if "+YJIT" not in run(ruby, "--yjit", "--version").stdout:
        pytest.skip(f"{ruby.name} was built without YJIT")
    return ["--yjit", "--yjit-call-threshold=2"]


def check_chain(profile_of, folder, extension, *command, flags=()):
    script = folder / "chain.rb"
    steps = write_chain(script)
    samples = profile_of(*command, script, 0.5, extension, flags=flags)
    wanted = [(name, str(script), line) for name, line in steps]
    wanted[50:50] = ["Native.enter", "native_enter", "send_on"]
    wanted[53:53] = ["Native.relay", "native_relay", "send_on"]

    def is_exact(sample):
        frames = [f for f in sample.frames if is_ruby(f) or f.module == str(extension)]
        seen = [(f.name, f.file, f.line) if f.name.startswith("Chain") else f.name for f in frames]
        outer = ["<main>", "Object#repeat", "block in <main>"]
        return not sample.cut and seen == [*outer, *wanted, SPIN]

    # Where the time goes is known apart from what wick makes of it: nearly all is at the bottom.
    assert samples.total > 500
    assert samples.share(lambda sample: SPIN in sample.user) > 0.8, samples.describe()
    deepest = samples.where(lambda sample: SPIN in sample.user or not ruby_frames(sample))
    deepest = deepest.where(lambda sample: "ruby_cleanup" not in sample.user and sample.user)
    assert deepest.share(is_exact) >= 0.99, deepest.where(lambda s: not is_exact(s)).describe()
    return deepest.where(is_exact)


@on_both_paths
def test_a_chain_through_c_is_exact(ruby, profile_of, tmp_path, extension, flags):
    exact = check_chain(profile_of, tmp_path, extension, ruby, flags=flags)
    place = (str(SCRIPTS / "burn.rb"), line_marked(SCRIPTS / "burn.rb", "spin"))
    assert exact.share(lambda s: (ruby_frames(s)[-1].file, ruby_frames(s)[-1].line) == place) > 0.99


@on_both_paths
def test_a_chain_is_exact_under_yjit(ruby, profile_of, tmp_path, extension, flags):
    exact = check_chain(profile_of, tmp_path, extension, ruby, *yjit_flags(ruby), flags=flags)
    # Compiled code does not say which line it is on, and no line is better than an old one.
    lines = {ruby_frames(sample)[-1].line for sample in exact}
    assert 0 in lines and lines <= {0, line_marked(SCRIPTS / "burn.rb", "spin")}


def test_a_stripped_and_renamed_interpreter(ruby, profile_of, tmp_path, extension):
    needed = re.search(r"(libruby\S+) => (\S+)", run("ldd", ruby).stdout)
    library = tmp_path / "libengine.so"
    assert run("strip", "-o", library, needed[2]).returncode == 0
    program = shutil.copy(ruby.program, tmp_path / "server")
    paths = f"LD_LIBRARY_PATH={Path(needed[2]).parent}", f"LD_PRELOAD={library}"
    exact = check_chain(profile_of, tmp_path, extension, "env", *paths, program, "--disable-gems")
    assert str(library) in {frame.module for frame in exact[0].frames}


# What is between the loop's block and spin: each frame's name, and the mark on its line.
KINDS = [
    [("Shop.open", "open")],
    [("Shop::Cart.build", "build")],
    [("Shop::Cart.restore", "restore")],
    [("Shop::Taxed#tax", "tax")],
    [
        ("Shop::Cart#total", "total"),
        ("Array#each", None),
        ("block in Shop::Cart#total", "outer"),
        ("Hash#each_pair", None),
        ("block (2 levels) in Shop::Cart#total", "inner"),
    ],
    [("Shop::Cart#with_match", "with_match")],
    [("Shop::Cart#escaping", "escaping")],
    [("Shop::Cart#original", "original")],
    [("Shop::Cart#defined", "defined")],
    [("Shop::Cart#recover", None), ("rescue in Shop::Cart#recover", "recover")],
    [("Shop::Cart#method_missing", "method_missing")],
    [("Shop::Cart#evaluate", None), ("Kernel#eval", None), ("Shop::Cart#evaluate", None)],
    [("Shop::Cart#合計", "unicode")],
    [("Shop::Cart#a_name_that_is_much_too_long_to_be_kept_inside_of_its_string_object", "long")],
    [
        ("Shop::Cart#mapped", "mapped"),
        ("Enumerable#map", None),
        ("Range#each", None),
        ("block in Shop::Cart#mapped", "mapped"),
    ],
    [("nameless", "nameless")],
    [("only", "only")],
    [("block in <main>", "lambda")],
]


def test_every_kind_of_frame_has_its_name_and_line(ruby, profile_of):
    samples = profile_of(ruby, SCRIPTS / "kinds.rb", 0.6).under(SPIN)
    wanted = {tuple(name for name, _ in kind): kind for kind in KINDS}
    assert {tuple(names(sample)[3:-1]) for sample in samples} == set(wanted)
    for sample in samples:
        frames = ruby_frames(sample)[3:-1]
        for frame, (_, mark) in zip(frames, wanted[tuple(frame.name for frame in frames)]):
            if mark:
                assert frame.file == str(SCRIPTS / "kinds.rb")
                assert frame.line == line_marked(SCRIPTS / "kinds.rb", mark), frame
    evaluated = {ruby_frames(sample)[-2] for sample in samples.under("Kernel#eval")}
    assert {(frame.file, frame.line) for frame in evaluated} == {("template.erb", 42)}


@pytest.mark.parametrize("jit", [False, True], ids=["interpreted", "yjit"])
def test_frames_keep_their_order_on_the_way_in_and_out_of_c(ruby, profile_of, extension, jit):
    flags = yjit_flags(ruby) if jit else []
    samples = profile_of(ruby, *flags, SCRIPTS / "callbacks.rb", 0.5, extension)
    order = ["<main>", "Object#repeat", "block in <main>", "Object#through_c", "Native.count"]
    order += ["native_count", "block in Object#through_c", "Object#leaf"]

    def is_in_order(sample):
        seen = [frame.name for frame in sample.frames if is_ruby(frame) or frame.name in order]
        return not sample.cut and "native_count" in seen and seen == order[: len(seen)]

    inside = samples.under("Native.count")
    assert inside.total > 0.9 * samples.total and inside.under("Object#leaf"), samples.describe()
    assert inside.share(is_in_order) >= 0.99, inside.where(lambda s: not is_in_order(s)).describe()


@on_both_paths
def test_each_thread_has_its_own_frames_with_or_without_the_gvl(ruby, profile_of, flags):
    samples = profile_of(ruby, SCRIPTS / "concurrent.rb", 0.25, "threads", flags=flags)
    for name in ("first_thread", "second_thread", "compressing_thread"):
        samples.under(f"Object#{name}").expect_seconds_within(0.2, 0.4)
    in_zlib = samples.where(lambda s: any("libz.so" in frame.module for frame in s.frames))

    def is_under_its_caller(sample):
        caller, method = ruby_frames(sample)[-2:]
        first = next(n for n, frame in enumerate(sample.frames) if "libz.so" in frame.module)
        return (caller.name, caller.line, method.name) == (
            "block in Object#compressing_thread",
            line_marked(SCRIPTS / "concurrent.rb", "deflate"),
            "Zlib::Deflate.deflate",
        ) and sample.frames.index(method) < first

    assert in_zlib.total > 200 and in_zlib.share(is_under_its_caller) >= 0.99
    assert samples.whole_share >= 0.99, samples.describe_cut()


@pytest.mark.parametrize(
    ("mode", "methods", "variables"),
    [
        ("fibers", ("first_fiber", "second_fiber"), ()),
        ("ractor", ("first_thread", "in_ractor"), ()),
        ("ractor", ("first_thread", "in_ractor"), ("RUBY_MN_THREADS=1",)),
        ("workers", ("first_worker", "second_worker"), ()),
    ],
    ids=["fibers", "ractor", "m:n", "workers"],
)
def test_what_runs_side_by_side_is_told_apart(ruby, profile_of, mode, methods, variables):
    samples = profile_of("env", *variables, ruby, SCRIPTS / "concurrent.rb", 0.2, mode)
    first, second = (samples.under(f"Object#{name}") for name in methods)
    first.expect_seconds_within(0.14, 0.35)
    second.expect_seconds_within(0.14, 0.35)
    assert not first.under(f"Object#{methods[1]}")
    assert samples.whole_share >= 0.99, samples.describe_cut()


def test_workers_too_brief_to_be_read_have_their_own_names(ruby, profile_of):
    samples = profile_of(ruby, SCRIPTS / "brief.rb", 0.3)
    working = samples.where(lambda sample: sample.labels["comm"].startswith("worker"))
    for sample in working:
        jobs = {name for name in names(sample) if "job_" in name}
        assert jobs <= {sample.labels["comm"].replace("worker", "Job#job")}
    assert working.under(SPIN).share(lambda s: any("Job#job_" in name for name in s.user)) == 1
    working.under(SPIN).expect_seconds_within(0.25)


@pytest.mark.parametrize("collection", ["free", "compact"])
def test_code_that_is_freed_or_moved_never_lends_its_name(ruby, profile_of, collection):
    samples = profile_of(ruby, "--disable-gems", SCRIPTS / "churn.rb", 0, collection).under(SPIN)
    numbers = set()
    for sample in samples:
        frames = ruby_frames(sample)
        caller = next(frame.name for frame in frames if "#caller_" in frame.name)
        made = frames[-2]
        number = re.fullmatch(r"made_(\d+)\.rb", made.file)[1]
        assert made.name in (f"work_{number}", "block in <main>")
        assert caller == f"Object#caller_{int(number) % 7}"
        numbers.add(number)
    assert len(numbers) > 14


def test_recursion_past_the_limit_is_marked(ruby, profile_of):
    script = "def down(n) = n.zero? ? burn(0.1) : down(n - 1); down(2000)"
    samples = profile_of(ruby, "-r", SCRIPTS / "burn.rb", "-e", script).under(SPIN)
    assert samples.total > 100
    for sample in samples:
        assert sample.cut == "too deep"
        assert set(names(sample)[:-2]) == {"Object#down"}


def test_a_blocked_thread_has_its_ruby_frames(ruby, spawn, record):
    """Here the agent walks the frames, and reads their names from the process."""
    script = "module Shop; class Till; def self.await = [1].each { puts 1; $stdout.flush; sleep }"
    process = spawn(ruby, "-e", f"{script}; end; end\nShop::Till.await", stdout=subprocess.PIPE)
    process.stdout.readline()
    wait_until(lambda: ") S" in Path(f"/proc/{process.pid}/stat").read_text(), "it to sleep")
    profile = record("--profile", "wall", "-d", "1s", "-p", process.pid, frequency=99)
    stacks = {tuple((frame.name, frame.line) for frame in ruby_frames(s)) for s in profile}
    assert {tuple(name for name, _ in stack) for stack in stacks} >= {
        ("<main>", "Shop::Till.await", "Array#each", "block in Shop::Till.await", "Kernel#sleep")
    }, stacks


@pytest.mark.parametrize(
    ("version", "suffix", "notice"),
    [
        ("9.9.0", "", "Ruby 9.9, and wick reads 3.1 to 4.0"),
        ("2.7.8", "p225", "Ruby 2.7, and wick reads 3.1 to 4.0"),
        ("3.4.0", "preview2", "a preview of Ruby 3.4, and wick reads only releases"),
        ("3.4.1", "", "a build of Ruby 3.4 whose objects are not laid out as usual"),
    ],
)
def test_an_unknown_ruby_keeps_its_native_frames_and_is_named_once(
    build, record, version, suffix, notice
):
    flags = f'-DVERSION="{version}"', f'-DSUFFIX="{suffix}"', "-rdynamic"
    program = build("ruby_impostor.c", *flags)
    record("--", program, 0.05)  # Its index is then ready before the processes below have ended.
    profile = record("--", "sh", "-c", f"{program} 0.3 & {program} 0.3; wait")
    notices = [line for line in profile.log.splitlines() if "native frames" in line]
    assert len(notices) == 1 and f"{program} is {notice};" in notices[0], profile.log
    running = profile.under("rb_vm_exec")
    running.expect_seconds_within(0.5)
    assert running.whole_share > 0.99


def test_the_layout_is_what_the_headers_say(ruby):
    if ruby.version >= (3, 3):
        pytest.skip("only Ruby 3.1 and 3.2 install their private headers")
    result = run(ROOT / "tests/runtimes/ruby_layouts.py", "--check", ruby)
    assert result.returncode == 0, result.stderr
