"""Samples that wait for the agent while a JIT gives their code's addresses to other code."""

import re
import signal
import subprocess

import pytest

from harness import WORKLOADS, run, wait_until


def order(process, text):
    process.stdin.write(f"{text}\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"


@pytest.fixture
def held_back(spawn, start_record):
    """Profiles one order to a workload, with wick stopped until it has been carried out."""

    def take(command, text, *, is_known=False):
        process = spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert process.stdout.readline() == "done\n"
        recording = start_record("--log-level", "debug", "--buffer-size", "64M", "-p", process.pid)

        def is_read():
            return "frames of process" in recording.log.read_text()

        if is_known:
            wait_until(lambda: order(process, "spin") or is_read(), "the runtime to be read")
        recording.process.send_signal(signal.SIGSTOP)
        try:
            order(process, text)
        finally:
            recording.process.send_signal(signal.SIGCONT)
        wait_until(is_read, "the runtime to be read")
        return recording.stop()

    return take


def legs_in(sample):
    return set(re.findall(r"\bleg\d\b", ";".join(sample.user)))


def assert_no_wrong_name(profile):
    running = profile.where(lambda sample: sample.labels["thread"].startswith("leg"))
    wrong = running.where(lambda sample: legs_in(sample) - {sample.labels["thread"]})
    assert running.total > 30 and not wrong, f"{wrong.total} of {running.total}: {wrong.describe()}"


def assert_named(profile, leg):
    """Nothing came after the last leg, and wick can tell."""
    samples = profile.where(lambda sample: sample.user, thread=leg)
    assert samples.share(lambda sample: legs_in(sample) and not sample.cut) > 0.3, (
        samples.describe()
    )


@pytest.fixture(scope="session")
def relay(java, tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    package = "sun.hotspot" if java.version < (17,) else "jdk.test.whitebox"
    for source in (WORKLOADS / "java/relay").glob("*.java"):
        (folder / source.name).write_text(source.read_text().replace("jdk.test.whitebox", package))
    result = run(java.prefix / "bin/javac", "-d", folder, *folder.glob("*.java"))
    assert result.returncode == 0, result.stderr
    (folder / "boot").mkdir()
    (folder / package[:3]).rename(folder / "boot" / package[:3])
    flags = ["+UnlockDiagnosticVMOptions", "+WhiteBoxAPI", "-DisplayVMOutput", "+UseSerialGC"]
    flags += ["CompileCommand=compileonly,relay.Relay::leg*", "-BackgroundCompilation"]
    boot = f"-Xbootclasspath/a:{folder}/boot"
    return [java, *(f"-XX:{flag}" for flag in flags), boot, "-cp", folder]


KNOWN = pytest.mark.parametrize("is_known", [False, True], ids=["first-samples", "later-samples"])


@KNOWN
def test_a_compiled_method_does_not_name_the_one_whose_place_it_took(relay, held_back, is_known):
    profile = held_back([*relay, "relay.Relay"], "code", is_known=is_known)
    assert_no_wrong_name(profile)
    assert_named(profile, "leg2")


@KNOWN
def test_nor_does_a_class_in_a_jvm_without_performance_data(relay, held_back, is_known):
    profile = held_back([*relay, "-XX:-UsePerfData", "relay.Relay"], "classes", is_known=is_known)
    assert_no_wrong_name(profile)
    if is_known:
        assert_named(profile, "leg2")


def test_recompiled_javascript_does_not_name_what_was_inlined_before(node, held_back):
    flags = ["--expose-gc", "--allow-natives-syntax", "--no-sparkplug", "--single-threaded"]
    profile = held_back([node, *flags, WORKLOADS / "node/relay.js"], "code")
    assert_no_wrong_name(profile)
    assert_named(profile, "leg5")
