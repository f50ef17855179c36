"""Makes histories of any time and content, from pprof files that Google's library writes."""

import gzip
from pathlib import Path

from harness import WICK, run
from pprof import profile_class

PERIOD = 10**7
CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def write_pprof(path, start, samples, types=CPU):
    """A window of 10 s. Each sample is ("main;work", labels, count); times are count x PERIOD."""
    profile, strings, places = profile_class()(), {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def place(name):
        if name not in places:
            number = places[name] = len(places) + 1
            profile.function.add(id=number, name=text(name))
            profile.location.add(id=number).line.add(function_id=number)
        return places[name]

    profile.time_nanos, profile.duration_nanos = int(start.timestamp()) * 10**9, 10**10
    for name, unit in types:
        profile.sample_type.add(type=text(name), unit=text(unit))
    profile.period_type.CopyFrom(profile.sample_type[-1])
    profile.period = PERIOD if types == CPU else 1
    for stack, labels, count in samples:
        sample = profile.sample.add(location_id=[place(name) for name in stack.split(";")[::-1]])
        sample.value.extend(count * (PERIOD if unit == "nanoseconds" else 1) for _, unit in types)
        for key, value in labels.items():
            sample.label.add(key=text(key), str=text(value))
    profile.string_table.extend(strings)
    path.write_bytes(gzip.compress(profile.SerializeToString()))
    return path


def fill_history(data_dir, files):
    result = run(Path(WICK).with_name("fill-history"), data_dir, *files)
    assert result.returncode == 0, result.stderr
