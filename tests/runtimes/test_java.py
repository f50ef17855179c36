"""HotSpot's frames, on real JVMs."""

import os
import re
import shutil
import signal
import subprocess
from itertools import pairwise

import pytest

from harness import OWN_PID_NAMESPACE, WICK, WORKLOADS, burn, line_marked, run, tell

SOURCES = WORKLOADS / "java"
MODULE = "[runtime: java]"
UNKNOWN = "[unknown java function]"
CALL_STUB = "[stub: call_stub]"
LEAF = "shop.Work.leaf"
CHAIN = [f"shop.Chains{name}" for name in (".main", ".chain", ".outer", ".middle", "$Shelf.inner")]
TIERS = {"default": [], "c1": ["-XX:TieredStopAtLevel=1"], "interpreter": ["-Xint"]}
# Compiling in the foreground keeps a slow compiler thread from outlasting the warm-up.
STEADY = ["-Xbatch"]


def methods(sample):
    return [name for name in sample.chain(MODULE) if not name.startswith("[stub: ")]


def expect(samples, is_right, share=0.97):
    wrong = samples.where(lambda sample: not is_right(sample))
    assert samples.total > 100 and wrong.total <= (1 - share) * samples.total, wrong.describe()


@pytest.fixture(scope="session")
def classes(java, tmp_path_factory):
    """The workloads. wick watches them being compiled, and so has indexed the JVM."""
    folder = tmp_path_factory.mktemp("classes")
    command = [java.prefix / "bin/javac", "-d", folder, *(SOURCES / "shop").glob("*.java")]
    result = run(WICK, "record", "-o", folder / "profile.pb.gz", "--", *command)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture
def warm(spawn):
    def start(*command, seconds=0.3):
        process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == "ready\n"
        burn(process.pid, seconds)
        return process

    return start


def await_rounds(process, count):
    """Of a workload that answers each line of input after its next round."""
    for _ in range(count):
        tell(process)
        assert process.stdout.readline() == "round\n"


@pytest.fixture
def watch(start_record):
    """Records a process, whose samples from before wick has read it count too."""

    def until_it_has_run(process, *flags, seconds=0.5, rounds=0, stopped=None, **options):
        recording = start_record("--log-level", "debug", "--pid", process.pid, *flags, **options)
        if stopped:
            stopped.send_signal(signal.SIGCONT)
        recording.wait_for_log("java frames|only native frames")
        burn(process.pid, seconds)
        if rounds:
            await_rounds(process, rounds)
        profile = recording.stop()
        process.kill()
        return profile

    return until_it_has_run


@pytest.fixture
def scene(java, classes, warm, watch):
    def play(*arguments, flags=(), **options):
        return watch(warm(java, *STEADY, "-cp", classes, *arguments), *flags, **options)

    return play


def on_main_thread(profile):
    return profile.where(lambda sample: sample.user, thread="java")


def whole(samples):
    return samples.where(lambda sample: not sample.cut)


def is_the_chain(sample):
    found = methods(sample)
    return not sample.cut and found and found == [*CHAIN, LEAF][: len(found)]


@pytest.mark.parametrize("tier", TIERS)
def test_a_chain_has_its_methods_files_and_lines_whether_or_not_it_is_inlined(scene, tier):
    calls = ("chain", "outer", "middle", "inner", "leaf")
    lines = [line_marked(SOURCES / "shop/Chains.java", f"calls {name}") for name in calls]
    source = (SOURCES / "shop/Work.java").read_text()
    first_line = source[: source.index("long leaf(")].count("\n") + 1

    def is_exact(sample):
        *callers, leaf = [frame for frame in sample.frames if frame.name.startswith("shop.")] or [0]
        return (
            not sample.cut
            and [(frame.name, frame.line) for frame in callers] == list(zip(CHAIN, lines))
            and {frame.file for frame in callers} == {"shop/Chains.java"}
            and (leaf.name, leaf.file) == (LEAF, "shop/Work.java")
            and (not leaf.line or first_line < leaf.line <= source.count("\n"))
        )

    samples = on_main_thread(scene(*TIERS[tier], "shop.Chains"))
    expect(samples, is_exact)
    assert all(s.user[s.user.index(CHAIN[0]) - 1] == CALL_STUB for s in whole(samples).under(LEAF))
    inlined = samples.share(lambda s: any(f.inlined and f.name == CHAIN[3] for f in s.frames))
    assert inlined == 0 if tier == "interpreter" else inlined > 0.9


@pytest.mark.parametrize("tier", ["default", "interpreter"])
def test_a_stack_of_300_frames_is_whole(scene, tier):
    expected = [CHAIN[0], *["shop.Chains.descend"] * 300, LEAF]
    samples = on_main_thread(scene(*TIERS[tier], "shop.Chains", 300))
    expect(samples, lambda sample: not sample.cut)
    expect(whole(samples).under(LEAF), lambda sample: methods(sample) == expected, share=1)


@pytest.mark.parametrize("tier", ["default", "interpreter"])
def test_java_and_c_call_each_other(java, build, scene, tier):
    headers = [f"-I{java.prefix}/include", f"-I{java.prefix}/include/linux"]
    library = build("java/bridge.c", "-shared", "-fPIC", *headers, name="libbridge.so")
    samples = on_main_thread(scene(*TIERS[tier], "shop.Bridge", library))
    down = r";shop\.Bridge\.main;shop\.Bridge\.forth;shop\.Bridge\.across;Java_shop_Bridge_across;"
    up = r"call_back[^;]*;.*\[stub: call_stub\];shop\.Bridge\.back;shop\.Work\.leaf"
    in_c = whole(samples).where(lambda sample: sample.user[-1].startswith("work_in_c"))
    in_java = whole(samples).under(LEAF)
    assert in_c.total > 5 and in_java.total > 20, samples.describe()
    assert all(re.search(f"{down}work_in_c", ";".join(sample.user)) for sample in in_c)
    assert all(re.search(down + up, ";".join(sample.user)) for sample in in_java)
    expect(samples, lambda sample: not sample.cut)


CALLERS = {
    "sides": {"dispatch"},
    "corners": {"sides"},
    "fail": {"fail", "recover"},
    **{name: {"main"} for name in ("dispatch", "copy", "checksum", "allocate", "recover")},
}
EDGE_FLAGS = {
    **TIERS,
    # Only the checksum's stub is called, and it would be lost among the slow calls.
    "interpreter": ["-Xint", "-Dchecksums=1000"],
    "not-inlined": ["-XX:-Inline"],
    "mixed": ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*.sides"],
}


def assert_calls_are_real(samples):
    for sample in samples:
        own = [name.rpartition(".")[2] for name in methods(sample) if name.startswith("shop.Edges")]
        assert sample.cut or own[:1] == ["main"], ";".join(sample.user)
        for caller, callee in pairwise(own):
            assert caller in CALLERS.get(callee, {caller}), ";".join(sample.user)
    expect(samples, lambda sample: not sample.cut)


@pytest.mark.parametrize("how", EDGE_FLAGS)
def test_no_caller_is_skipped_or_invented_in_prologues_adapters_and_stubs(scene, how):
    samples = on_main_thread(scene(*EDGE_FLAGS[how], "shop.Edges", frequency=4999, seconds=0.4))
    assert_calls_are_real(samples)
    assert any(name.startswith("[stub: ") and name != CALL_STUB for s in samples for name in s.user)


@pytest.mark.parametrize("collector", ["Parallel", "Z"])
def test_other_collectors_and_their_threads(java, scene, collector):
    flags = ["-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC", "-Xmx64m"]
    profile = scene(*flags, "shop.Edges", frequency=4999)
    assert_calls_are_real(on_main_thread(profile))
    own_threads = profile.where(lambda s: s.user and re.match("GC |X|Z|Par", s.labels["thread"]))
    assert own_threads.total and own_threads.whole_share > 0.9, profile.describe_cut()
    assert not any(methods(sample) for sample in own_threads)


def test_frames_that_await_deoptimization_keep_what_was_inlined(scene):
    expected = [f"shop.Betrayal.{name}" for name in ("main", "rely", "trust", "betray")] + [LEAF]
    # Compiled, the callee would give up its callers' frames by itself, at its rare branch.
    flags = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*.betray"]
    samples = on_main_thread(scene(*flags, "shop.Betrayal", seconds=0.8)).under(LEAF)
    expect(samples, lambda sample: not sample.cut and methods(sample) == expected, share=0.99)
    assert samples.share(lambda sample: any(frame.inlined for frame in sample.frames)) > 0.1


@pytest.mark.parametrize("tier", ["default", "interpreter"])
def test_a_class_never_gets_the_name_of_one_that_had_its_address(scene, tier):
    profile = scene(*TIERS[tier], "-XX:+UseSerialGC", "shop.Churn", seconds=1, rounds=20)
    seen = set()
    for sample in profile:
        number = sample.labels["thread"].removeprefix("guest-")
        for name in methods(sample):
            if re.match(r"shop\.G\d", name):
                seen.add(number)
                own = (f"shop.G{number[1:]}.{each}" for each in ("run", "<init>", f"visit{number}"))
                assert name in own, (number, sample.user)
    assert len(seen) > 10
    at_work = profile.under(LEAF)
    expect(at_work, lambda sample: UNKNOWN not in sample.user, share=0.9)


def test_a_jvm_is_read_from_its_start_and_named_after_its_end(java, classes, record):
    command = [java, "-cp", classes, "-DlifeMs=4000", "shop.Chains"]
    profile = record("--", *OWN_PID_NAMESPACE, *command)
    expect(profile.under(LEAF), is_the_chain)
    compiling = profile.where(lambda sample: sample.user and "Compiler" in sample.labels["thread"])
    assert compiling.total and not any(methods(sample) for sample in compiling)
    assert profile.whole_share > 0.97, profile.describe_cut()


@pytest.mark.usefixtures("probed_threads")
def test_other_profile_types_have_java_frames(java, classes, warm, start_record):
    process = warm(java, "-cp", classes, "shop.Threads", "platform")
    wanted = {"wall": "hibernate", "offcpu": "nap", "faults": "touch", "heap": "touch"}
    wanted["syscall"] = "contend"

    def has_whole_stack(kind, seconds):
        recording = start_record("--log-level", "debug", "--profile", kind, "--pid", process.pid)
        recording.wait_for_log("java frames")
        burn(process.pid, seconds)
        found = recording.stop().under(f"shop.Threads.{wanted[kind]}")
        callers = {"java.lang.Thread.run", "shop.Threads$$Lambda.run"}
        return any(not sample.cut and callers <= set(sample.user) for sample in found)

    for kind in wanted:
        # The log does not say when a type's probes are set, or its first sweep is done.
        assert has_whole_stack(kind, 0.05) or has_whole_stack(kind, 0.5), kind


def test_virtual_threads_say_when_their_callers_are_on_the_heap(java, scene):
    if java.version < (21,):
        pytest.skip("virtual threads came with Java 21")
    profile = scene(
        "-Djdk.virtualThreadScheduler.parallelism=2", "shop.Threads", "virtual", seconds=1
    )
    mounted = profile.under("shop.Threads.neverParks")
    expect(mounted, lambda s: not s.cut and "jdk.internal.vm.Continuation.run" in s.user)
    thawed = profile.under("shop.Threads.parksFarDown").under(LEAF)
    expect(
        thawed,
        lambda s: s.cut == "frames on the heap" or s.user.count("shop.Threads.parksFarDown") == 401,
    )


@pytest.fixture
def embedded(java, classes, build, tmp_path):
    """The command of a C program that loads a copy of the JVM, with another name and no symbols."""
    shutil.copytree(
        java.prefix, tmp_path / "jdk", copy_function=os.symlink, ignore_dangling_symlinks=True
    )
    # From Java 25, one with another name takes the folder above its own for the JDK.
    library = tmp_path / "jdk/lib" / ("server" if java.version < (25,) else "") / "libengine.so"
    assert run("strip", "-o", library, java.prefix / "lib/server/libjvm.so").returncode == 0
    headers = [f"-I{java.prefix}/include", f"-I{java.prefix}/include/linux"]
    program = build("java/embedder.c", *headers, "-ldl")
    return ["env", f"LD_LIBRARY_PATH={java.prefix.parent}", program, library, classes]


def test_a_renamed_stripped_and_embedded_jvm_is_read(embedded, warm, watch):
    samples = watch(warm(*embedded)).where(lambda sample: sample.user, thread="embedder")
    expect(samples, lambda sample: is_the_chain(sample) and "main" in sample.user)


def expect_one_notice(profile, notice):
    assert profile.log.count("warning") == 1 and notice in profile.log, profile.log
    assert profile.total > 100 and not any(sample.chain(MODULE) for sample in profile)


def test_a_newer_jvm_keeps_its_native_frames_and_gets_one_notice(embedded, warm, watch):
    first, second = warm(*embedded, 99, seconds=0), warm(*embedded, 99, seconds=0)
    # Once its loop is compiled, a JVM may run no native code at all.
    second.send_signal(signal.SIGSTOP)
    profile = watch(first, "--pid", second.pid, seconds=0.3, stopped=second)
    expect_one_notice(profile, "libengine.so is Java 99, and wick reads 11, 17, 21 and 25")
    assert any(sample.chain("libc.so.6") or sample.chain("libengine.so") for sample in profile)


def test_a_build_that_lacks_a_field_gets_a_notice_that_names_it(embedded, warm, watch):
    library = embedded[-2]
    library.write_bytes(library.read_bytes().replace(b"_orig_pc_offset\0", b"_ORIG_pc_offset\0"))
    profile = watch(warm(*embedded, seconds=0), seconds=0.3)
    expect_one_notice(profile, "that does not describe nmethod::_orig_pc_offset")
