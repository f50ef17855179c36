"""JavaScript frames of Node.js, in each of V8's tiers and with no flags."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import WORKLOADS, burn, cpu_seconds, line_marked, tell
from pprof import Samples

from .nodes import MODULE, UNKNOWN, compile_command, shares_by_node, shares_by_wick

SCRIPTS = WORKLOADS / "node"
CHAIN = ["burn", "work", "outer", "middle", "leaf"]
indexed = set()


def script_frames(sample):
    return [frame for frame in sample.frames if frame.module == MODULE]


def script_names(sample):
    return [frame.name for frame in script_frames(sample)]


@pytest.fixture
def profile_of(spawn, start_record, record):
    """Profiles a workload once it says that it is warm."""

    def take(node, *command, flags=(), seconds=0.6, **options):
        have_indexed(node, record)
        process = spawn(node, *command, stdout=subprocess.PIPE, **options)
        assert process.stdout.readline() == "warm\n"
        burn(process.pid, seconds / 3)
        recording = start_record("--log-level", "debug", "-p", process.pid, *flags)
        before = cpu_seconds(process.pid)
        recording.wait_for_log("javascript frames")
        # Samples from before that may lack names, so they must be few however late it came.
        burn(process.pid, max(seconds, min(15 * (cpu_seconds(process.pid) - before), 20)))
        profile = recording.stop()
        process.kill()
        return profile

    return take


def have_indexed(node, record):
    """So that no test depends on how long that takes."""
    if node.name not in indexed:
        record("--", node, "-e", "for (let i = 0; i < 1e8; i++);")
    indexed.add(node.name)


def main_thread(profile):
    """Not the threads that compile and collect."""
    return profile.where(lambda sample: "clone" not in "".join(sample.user[:1]))


TIERS = {
    "default": [],
    "jitless": ["--jitless"],
    "baseline": ["--always-sparkplug", "--no-opt", "--no-maglev"],
    "maglev": ["--maglev", "--no-turbofan"],
    "native-stack": [
        "--interpreted-frames-native-stack",
        "--no-opt",
        "--no-maglev",
        "--no-sparkplug",
    ],
    "long-calls": ["--no-short-builtin-calls"],
}


@pytest.mark.parametrize("tier", TIERS)
def test_a_known_chain(node, profile_of, tier):
    if tier == "maglev" and node.version < (24,):
        pytest.skip("Node.js has Maglev from version 24")
    flags = [flag for flag in TIERS[tier] if flag != "--no-maglev" or node.version >= (24,)]
    profile = main_thread(profile_of(node, *flags, SCRIPTS / "chain.js", seconds=0.8))
    right = profile.where(lambda sample: script_names(sample)[-5:] == CHAIN)
    assert right.total > 0.97 * profile.total, profile.describe()
    assert profile.whole_share > 0.99, profile.describe_cut()

    def has_places(sample):
        outer, middle, leaf = script_frames(sample)[-3:]
        return (
            {outer.file, middle.file, leaf.file} == {str(SCRIPTS / "chain.js")}
            and outer.line == line_marked(SCRIPTS / "chain.js", "outer's call")
            and middle.line == line_marked(SCRIPTS / "chain.js", "middle's call")
            # Maglev may keep no lines but those of calls.
            and (leaf.line == line_marked(SCRIPTS / "chain.js", "leaf's loop") or "maglev" in tier)
        )

    assert right.share(has_places) > 0.9
    inlined = right.share(lambda sample: script_frames(sample)[-2].inlined)
    assert inlined > 0.97 if tier in ("default", "maglev", "long-calls") else inlined == 0


@pytest.mark.parametrize(
    "kind, pattern, least",
    [
        ("sort", r";run;sort;(Builtins_ArrayPrototypeSort;.*)?compare", 0.05),
        ("lookup", r";run;lookup;[^;]*(Builtins_|\+0x)", 0.1),
        ("regexp", r";run;regexp;(.*;)?\(regular expression\)", 0.7),
        ("json", r";run;json;.*Json", 0.7),
        ("unicode", r";run;unicode;(.*;)?Größe;(.*;)?get 計算𝒳;spin", 0.9),
        ("generator", r";run;generator;(.*;)?generate;spin", 0.9),
        ("deep", r";run;deep(;descend){300};spin", 0.9),
    ],
)
def test_kinds_of_frames(node, profile_of, kind, pattern, least):
    profile = main_thread(profile_of(node, SCRIPTS / "kinds.mjs", "Infinity", kind, seconds=0.4))
    assert profile.share(lambda sample: re.search(pattern, ";".join(sample.user))) > least, (
        profile.describe()
    )
    assert profile.share(lambda sample: kind in sample.user) > 0.9, profile.describe()
    assert profile.whole_share > 0.97, profile.describe_cut()


def test_time_in_an_inlined_function(node, profile_of):
    """Maglev tells where it is only at calls and checks, so what lies outside them is the caller's."""
    flags, least = (["--no-turbofan"], 0.25) if node.version >= (24,) else ([], 0.8)
    profile = profile_of(node, *flags, SCRIPTS / "kinds.mjs", "Infinity", "inlined")
    inside = profile.where(lambda sample: sample.user[-2:] == ["inlined", "small"])
    print(f"{node.name}: {inside.total / main_thread(profile).total:.0%}")
    assert inside.total > least * main_thread(profile).total, profile.describe()
    assert inside.share(lambda sample: script_frames(sample)[-1].inlined) > 0.5


def test_a_function_with_no_name_is_known_by_its_place(node, profile_of):
    profile = profile_of(node, SCRIPTS / "kinds.mjs", "Infinity", "anonymous", seconds=0.3)
    name = f"(anonymous kinds.mjs:{line_marked(SCRIPTS / 'kinds.mjs', 'the anonymous function')})"
    found = profile.under(name)
    assert found.total > 0.8 * main_thread(profile).total, profile.describe()
    files = {frame.file for sample in found for frame in sample.frames if frame.name == name}
    assert files == {str(SCRIPTS / "kinds.mjs")}


def test_an_add_on_is_between_its_caller_and_its_callback(node, profile_of, build):
    addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    profile = main_thread(profile_of(node, SCRIPTS / "kinds.mjs", "Infinity", "addon", addon))

    def share(pattern):
        return profile.share(lambda sample: re.search(pattern, ";".join(sample.user)))

    working = share(r";run;addon;.*;addon_entry;addon_work$")
    calling = share(r";run;addon;.*;addon_entry;napi_call_function;.*;callback;spin$")
    assert working > 0.05 and calling > 0.05 and working + calling > 0.9, profile.describe()
    assert profile.whole_share > 0.99, profile.describe_cut()


def test_each_worker_has_its_own_heap_and_built_in_code(node, profile_of):
    profile = profile_of(node, SCRIPTS / "kinds.mjs", "Infinity", "worker", seconds=1)
    assert profile.share(lambda sample: sample.user[-3:] == ["burn", "run", "spin"]) > 0.8, (
        profile.describe()
    )


def test_a_worker_never_gets_the_names_of_one_that_has_ended(node, spawn, start_record, record):
    have_indexed(node, record)
    process = spawn(node, SCRIPTS / "pool.js", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    recording = start_record("-p", process.pid)
    tell(process)
    for _ in range(12):
        process.stdout.readline()
    profile = recording.stop()
    pairs = {
        (sample.labels["thread"].removeprefix("job_"), name.partition("_")[2])
        for sample in profile
        for name in script_names(sample)
        if re.fullmatch(r"(inner|outer)_\d+", name)
    }
    assert all(thread == function for thread, function in pairs), sorted(pairs)
    assert len(pairs) >= 6, profile.describe()


@pytest.mark.parametrize("flags", [[], ["--stress-compaction"]], ids=["default", "compacting"])
def test_code_that_comes_and_goes_is_never_misnamed(node, spawn, start_record, record, flags):
    have_indexed(node, record)
    command = [node, *flags, "--expose-gc", "--allow-natives-syntax", SCRIPTS / "churn.js"]
    process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    recording = start_record("-p", process.pid)
    process.stdin.close()
    for _ in range(20):
        assert process.stdout.readline() == "round\n"
    # On a fast machine most of a round's code is gone before the agent next reads names.
    burn(process.pid, 1.5)
    profile = recording.stop()
    checked, wrong = Samples(), Samples()
    for sample in profile:
        text = ";".join(f"{frame.name} {Path(frame.file).stem}" for frame in script_frames(sample))
        phase, numbers = re.search(r"phase(\d)", text), re.findall(r"_(\d+)\b", text)
        if phase and numbers:
            checked.append(sample)
            if len(set(numbers)) > 1 or int(numbers[0]) % 7 != int(phase[1]):
                wrong.append(sample)
    assert not wrong, wrong.describe()
    for name in ("inner_", "kept_"):
        seen = {each for sample in checked for each in sample.user if each.startswith(name)}
        assert len(seen) >= 5, profile.describe()


@pytest.mark.parametrize(
    "profile_type, kind",
    [
        ("offcpu", "wait"),
        ("wall", "wait"),
        ("syscall", "wait"),
        ("faults", "touch"),
        ("heap", "touch"),
    ],
)
@pytest.mark.usefixtures("probed_threads")
def test_other_profile_types(node, profile_of, profile_type, kind):
    command = [SCRIPTS / "kinds.mjs", "Infinity", kind]

    def has_stack(seconds):
        profile = profile_of(node, *command, flags=["--profile", profile_type], seconds=seconds)
        return any(f";burn;run;{kind}" in ";".join(sample.user) for sample in profile)

    # The log does not say when a type's probes are set, or its first sweep is done.
    assert has_stack(0.3) or has_stack(2)


def test_the_typescript_compiler_agrees_with_nodes_own_profiler(node, record, tmp_path):
    have_indexed(node, record)
    flags = ["--cpu-prof", f"--cpu-prof-dir={tmp_path}", "--cpu-prof-name=own.json"]
    profile = record("--", *compile_command(node, *flags))
    assert profile.whole_share > 0.97, profile.describe_cut()
    frames = [(frame, sample.count) for sample in profile for frame in sample.frames]
    named = sum(n for frame, n in frames if frame.module == MODULE and frame.name != UNKNOWN)
    unnamed = sum(n for frame, n in frames if frame.name in (UNKNOWN, "[anon]"))
    print(f"{node.name}: {profile.whole_share:.2%} whole, {named / (named + unnamed):.2%} named")
    assert named > 0.99 * (named + unnamed)

    own, ours = shares_by_node(tmp_path / "own.json"), shares_by_wick(profile)
    for function in dict.fromkeys([*list(own)[:10], *list(ours)[:10]]):
        print(f"{own.get(function, 0):6.1%} {ours.get(function, 0):6.1%} {function}")
        # Node.js samples by the clock, so its start-up's share follows the machine's load.
        margin = 0.05 if function[1] == "tsc.js" else 0.15
        assert ours.get(function, 0) == pytest.approx(own.get(function, 0), abs=margin), function
