"""Python's frames, on the distribution's interpreter."""

from images import CHECKOUT
from recording import record

SCENES = f"/usr/bin/python3 {CHECKOUT}/tests/workloads/python/scenes.py"


def test_threads_have_their_frames_in_order(guest):
    # Under emulation the first run may end before the interpreter has been indexed.
    record(guest, "-- sh -c '/usr/bin/python3 -c \"sum(range(2000000))\"; sleep 5'")
    stacks = record(guest, f"-- {SCENES} threads 3").stacks.matching("^measured;")
    thread = r"Thread._bootstrap;Thread._bootstrap_inner;Thread.run;threads.<locals>.after_start"
    stacks.expect(thread + ";spin")
    stacks.expect(thread + ";compress;(.*;)?deflate")
    stacks.matching(";deflate;").expect_all(thread + ";compress;")
    stacks.expect_whole(0.98)
