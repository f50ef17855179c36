"""The soak's verdicts can fail."""

import math
import os
import random
import sys

import pytest

from harness import ROOT, run
from levelling import trend_of

SHAPES = {
    "flat": (True, lambda t: 20),
    "a cache that fills": (True, lambda t: 20 - 10 * math.exp(-12 * t)),
    "a spool that fills and empties": (True, lambda t: 20 + 10 * (t * 16 % 1)),
    "a spike at the end": (True, lambda t: 60 if t > 0.97 else 20),
    "shrinking": (True, lambda t: 30 - 10 * t),
    "a slow leak": (False, lambda t: 20 + 3 * t),
    "a leak under a sawtooth": (False, lambda t: 20 + 10 * (t * 16 % 1) + 6 * t),
    "a leak that starts late": (False, lambda t: 20 + 8 * max(t - 0.6, 0)),
    "a table that doubles": (False, lambda t: 20 + 2 ** int(math.log2(1 + 4 * t) + 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_growth_that_lasts_is_a_leak(shape):
    is_level, value_at = SHAPES[shape]
    noise = random.Random(1)
    readings = [value_at(step / 360) + noise.uniform(-0.5, 0.5) for step in range(360)]
    assert trend_of(readings).is_level(slack=1) == is_level


def test_too_short_a_run_has_no_verdict():
    with pytest.raises(ValueError, match="too few"):
        trend_of([1, 2, 3])


HOLD_A_FILE = """
import pathlib, sys, churn, harness
filesystems, folder = churn.Filesystems(), pathlib.Path(sys.argv[1])
filesystems.mount(folder)
with (folder / "file").open("w"):
    filesystems.unmount(folder)
    assert filesystems.held(0) == 1
harness.wait_until(lambda: not filesystems.held(0), "the filesystem to go")
"""


def test_a_filesystem_counts_as_held_until_its_last_file_is_closed(tmp_path):
    env = {**os.environ, "PYTHONPATH": f"{ROOT}/tests/e2e:{ROOT}/tests/soak"}
    result = run("unshare", "--mount", sys.executable, "-c", HOLD_A_FILE, tmp_path / "fs", env=env)
    assert result.returncode == 0, result.stderr
