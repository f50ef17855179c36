"""Python's frames, on the distribution's interpreter."""

from images import CHECKOUT
from recording import AWAIT_RUNTIME, RECORD, record_with

SCENES = f"/usr/bin/python3 {CHECKOUT}/tests/workloads/python/scenes.py"


def test_threads_have_their_frames_in_order(guest):
    script = f"""
        rm -f /tmp/input; mkfifo /tmp/input; exec 7<>/tmp/input; : >/tmp/messages
        {RECORD} --log-level debug -- {SCENES} threads 3 <&7 2>/tmp/messages & wick=$!
        {AWAIT_RUNTIME}
        echo >&7
        wait $wick
    """
    stacks = record_with(guest, script).stacks.matching("^measured;")
    thread = r"Thread._bootstrap;Thread._bootstrap_inner;Thread.run;threads.<locals>.after_start"
    stacks.expect(thread + ";spin")
    stacks.expect(thread + ";compress;(.*;)?deflate")
    stacks.matching(";deflate;").whole().expect_all(thread + ";compress;")
    stacks.expect_whole(0.98)
