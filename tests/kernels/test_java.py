"""HotSpot's frames on each kernel. A foreign guest gets Debian's builds: JAVA='11 17 21 25'."""

import os
import shutil
import subprocess

import pytest

from debian import Archive, cached
from images import CHECKOUT, make_links_relative
from recording import record_runtime

SUITES = {"11": "bullseye", "17": "bookworm", "21": "trixie", "25": "trixie"}
MAIN = r";JavaMain;.*\[stub: call_stub\];"
CHAIN = r"shop\.Chains\.main;shop\.Chains\.chain;shop\.Chains\.outer;shop\.Chains\.middle;"
CHAIN += r"shop\.Chains\$Shelf\.inner;shop\.Work\.leaf"
# With no flag a compiler would inline the short methods whose frames are to be interrupted.
SHORT_CALLS = "-XX:-Inline -XX:TieredStopAtLevel=1"


def foreign_java(guest, version):
    architecture = guest.kernel.architecture.debian

    def make(folder):
        archive = Archive(folder / "apt", SUITES[version], architecture)
        archive.unpack([f"openjdk-{version}-jre-headless"], folder, with_dependencies=False)
        shutil.rmtree(archive.folder)
        make_links_relative(folder)

    root = guest.exchange / f"java-{version}"
    if not root.exists():
        shutil.copytree(cached(f"java-{version}-{architecture}", make), root, symlinks=True)
    return f"/exchange/{root.name}/usr/lib/jvm/java-{version}-openjdk-{architecture}/bin/java"


@pytest.fixture(params=os.environ.get("JAVA", "25").split())
def java(request, guest):
    """The command that runs a workload. A guest of the host's architecture has the host's Java."""
    classes = guest.exchange / "classes"
    if not classes.exists():
        sources = (CHECKOUT / "tests/workloads/java/shop").glob("*.java")
        subprocess.run(["javac", "--release", "11", "-d", classes, *sources], check=True)
    is_native = guest.kernel.architecture.is_native
    program = os.path.realpath("/usr/bin/java") if is_native else foreign_java(guest, request.param)
    return f"{program} -Xmx64m -XX:+UseSerialGC -cp /exchange/classes -DwarmUpMs=2000"


def test_a_compiled_chain_is_whole_with_its_inlined_middle(guest, java):
    stacks = record_runtime(guest, f"{java} shop.Chains")
    stacks.expect(MAIN + CHAIN, 100)
    stacks.matching(r"shop\.Work\.leaf").whole().expect_all(MAIN + CHAIN)
    stacks.without("table not ready").expect_whole(0.97)


@pytest.mark.parametrize("flags", ["-Xint", SHORT_CALLS], ids=["interpreted", "compiled"])
def test_frames_that_are_being_built_or_removed_have_their_callers(guest, java, flags):
    stacks = record_runtime(guest, f"{java} {flags} shop.Edges").without("table not ready")
    calls = stacks.matching(r"Figure\.sides").whole()
    calls.expect(r"\.corners", 10)
    calls.expect_all(MAIN + r"shop\.Edges\.main;shop\.Edges\.dispatch;shop\.Edges\$Figure\.sides")
    calls = stacks.matching(r"\.corners").whole()
    calls.expect_all(r"Figure\.sides;shop\.Edges\$\w+\.corners")
    stacks.expect_whole(0.97)
