"""Makes histories of any time and content, from pprof files that Google's library writes."""

import gzip
from pathlib import Path

from harness import WICK, run
from pprof_writer import CPU, TICK, Frame, serialize

PERIOD = TICK


def write_pprof(path, start, samples, types=CPU):
    """A window of 10 s. Each sample is ("main;work", labels, count); times are count x PERIOD."""
    scales = [PERIOD if unit == "nanoseconds" else 1 for _, unit in types]
    rows = (
        ([Frame(name) for name in stack.split(";")], [count * scale for scale in scales], labels)
        for stack, labels, count in samples
    )
    period = (*types[-1], PERIOD if types == CPU else 1)
    path.write_bytes(gzip.compress(serialize(rows, types, period, 10, start.timestamp())))
    return path


def fill_history(data_dir, files):
    result = run(Path(WICK).with_name("fill-history"), data_dir, *files)
    assert result.returncode == 0, result.stderr
