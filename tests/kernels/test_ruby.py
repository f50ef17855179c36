"""Ruby's frames on each kernel. An arm64 guest has Debian 13's stripped Ruby 3.3, with YJIT."""

import pytest

from machines import ARM64
from recording import AWAIT_RUNTIME, RECORD, record_with

SCRIPTS = "tests/workloads/ruby"


def record_ruby(guest, arguments):
    """The stacks from when wick has found the interpreter."""
    script = f"""
        rm -f /tmp/start; : >/tmp/messages
        START_FILE=/tmp/start {RECORD} --log-level debug -- ruby --disable-gems {arguments} \\
            2>/tmp/messages & wick=$!
        {AWAIT_RUNTIME}
        touch /tmp/start
        wait $wick
    """
    return record_with(guest, script).stacks.matching("^measured;")


@pytest.mark.parametrize("flags", ["", "--yjit --yjit-call-threshold=2"], ids=["plain", "yjit"])
def test_ruby_frames_lie_among_the_native_ones(guest, flags):
    stacks = record_ruby(guest, f"{flags} {SCRIPTS}/kinds.rb 4")
    stacks.expect(r";ruby_run_node;(.*;)?<main>;Object#repeat;block in <main>;.*Object#spin", 300)
    stacks.expect(r";Shop::Cart\.build;Object#spin", 3)
    blocks = r"block in Shop::Cart#total;Hash#each_pair;.*block \(2 levels\) in Shop::Cart#total"
    stacks.expect(rf";Shop::Cart#total;Array#each;rb_ary_each;{blocks};Object#spin", 3)
    stacks.expect_whole(0.97)


def test_fibers_have_whole_stacks_of_their_own(guest):
    stacks = record_ruby(guest, f"{SCRIPTS}/concurrent.rb 1 fibers")
    for name in ("first", "second"):
        stacks.expect(rf"Object#{name}_fiber;Kernel#loop;.*Object#spin")
    if guest.kernel.architecture is ARM64 and stacks.matching("truncated: no unwind info"):
        pytest.xfail("on arm64 a fiber's outermost return address is not recognised as a root")
    stacks.expect_whole(0.97)
