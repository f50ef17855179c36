"""V8's frames on each kernel. An arm64 guest has Debian's stripped Node.js."""

import pytest

from recording import record_with, while_recording

SCRIPTS = "tests/workloads/node"


def record_node(guest, arguments, seconds=2):
    """Records until Node.js has run for that long after wick has read it."""
    work = f"""
        until grep -q 'javascript frames\\|native frames' /tmp/messages || ! kill -0 $wick; do
            sleep 0.5
        done
        ticks() {{ cut -d' ' -f14 /proc/$node/stat; }}
        goal=$(($(ticks) + {100 * seconds}))
        while [ "$(ticks)" -lt $goal ]; do sleep 0.2; done
        kill $wick
    """
    script = f"""
        : >/tmp/said
        node {arguments} >/tmp/said & node=$!
        until grep -q warm /tmp/said; do kill -0 $node; sleep 0.5; done
        {while_recording("--log-level debug --pid $node", work)}
        kill -9 $node
    """
    return record_with(guest, script).stacks.without("table not ready")


def test_an_optimised_chain_is_whole_with_its_inlined_middle(guest):
    stacks = record_node(guest, f"{SCRIPTS}/chain.js")
    stacks.expect(r";burn;work;outer;middle;leaf", 100)
    stacks.expect_whole(0.97)


@pytest.mark.parametrize(
    "flags", ["--jitless", "--always-sparkplug --no-opt"], ids=["interpreted", "baseline"]
)
def test_unoptimised_frames_lie_among_the_built_in_ones(guest, flags):
    stacks = record_node(guest, f"{flags} {SCRIPTS}/kinds.mjs Infinity generator")
    stacks.expect(r";burn;run;generator;(.*;)?generate;spin", 100)
    stacks.expect_whole(0.97)
