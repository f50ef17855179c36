"""V8's frames on each kernel. An arm64 guest has Debian's stripped Node.js."""

import pytest

from recording import record_runtime

SCRIPTS = "tests/workloads/node"


def record_node(guest, arguments):
    return record_runtime(guest, f"node {arguments}").without("table not ready")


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
