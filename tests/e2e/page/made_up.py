"""Profiles with known content, written with Google's protobuf library."""

import gzip
from pathlib import Path

from harness import WICK, run
from pprof import profile_class

PERIOD = 10**7
HOSTILE = "<img src=x onerror=alert(1)>"
CPU = [("samples", "count"), ("cpu", "nanoseconds")]
MAPPINGS = {"_[k]": "[kernel.kallsyms]", "_[py]": "[runtime: python]"}


def encode(rows, start=0, seconds=10, types=CPU, period=("cpu", "nanoseconds", PERIOD)):
    """Each row is the frames from the root, a count of CPU samples or a list of values, and labels."""
    profile = profile_class()(time_nanos=int(start) * 10**9, duration_nanos=seconds * 10**9)
    strings, places, mappings = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def mapping(file):
        if file not in mappings:
            mappings[file] = profile.mapping.add(id=len(mappings) + 1, filename=string(file)).id
        return mappings[file]

    def place(frame):
        if frame not in places:
            number = places[frame] = len(places) + 1
            suffix = next((suffix for suffix in MAPPINGS if frame.endswith(suffix)), "")
            profile.function.add(id=number, name=string(frame.removesuffix(suffix)))
            file = MAPPINGS.get(suffix, "/usr/bin/shop")
            profile.location.add(id=number, mapping_id=mapping(file)).line.add(function_id=number)
        return places[frame]

    for name, unit in types:
        profile.sample_type.add(type=string(name), unit=string(unit))
    profile.period_type.type, profile.period_type.unit = string(period[0]), string(period[1])
    profile.period = period[2]
    for frames, count, labels in rows:
        values = count if isinstance(count, list) else [count, count * PERIOD]
        sample = profile.sample.add(
            location_id=[place(frame) for frame in reversed(frames)], value=values
        )
        for key, value in labels.items():
            sample.label.add(key=string(key), str=string(value))
    profile.string_table.extend(strings)
    return gzip.compress(profile.SerializeToString(), 1)


def fill_history(data_dir, profiles):
    paths = [data_dir.with_name(f"{i}.pb.gz") for i in range(len(profiles))]
    for path, profile in zip(paths, profiles):
        path.write_bytes(profile)
    result = run(Path(WICK).with_name("fill-history"), data_dir, *paths)
    assert result.returncode == 0, result.stderr
