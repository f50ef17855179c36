"""Profiles with known content, written with Google's protobuf library."""

import gzip
from functools import cache

import history_files
from pprof_writer import CPU, CPU_PERIOD, TICK, Frame, serialize

PERIOD = TICK
HOSTILE = "<img src=x onerror=alert(1)>"
MAPPINGS = {"_[k]": "[kernel.kallsyms]", "_[py]": "[runtime: python]"}


@cache
def parse_frame(text):
    suffix = next((suffix for suffix in MAPPINGS if text.endswith(suffix)), "")
    return Frame(text.removesuffix(suffix), MAPPINGS.get(suffix, "/usr/bin/shop"))


def encode(rows, start=0, seconds=10, types=CPU, period=CPU_PERIOD):
    """Each row is the frames from the root, a count of CPU samples or a list of values, and labels."""
    samples = (
        (
            [parse_frame(frame) for frame in frames],
            count if isinstance(count, list) else [count, count * PERIOD],
            labels,
        )
        for frames, count, labels in rows
    )
    return gzip.compress(serialize(samples, types, period, seconds, start), 1)


def fill_history(data_dir, profiles):
    paths = [data_dir.with_name(f"{i}.pb.gz") for i in range(len(profiles))]
    for path, profile in zip(paths, profiles):
        path.write_bytes(profile)
    history_files.fill_history(data_dir, paths)
