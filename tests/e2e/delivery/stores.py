"""What each server checks and keeps, with its default limits. A failed assertion is a refusal."""

import re
import time
from collections import Counter

from .wire import Stored, in_samples, parse, parse_pprof, pprof_stacks, type_id

MIB = 1 << 20
BURST = 2 * MIB
RATE = 4 * MIB


class Throttled(Exception):
    pass


def read_labels(pairs):
    labels = dict(pairs)
    assert len(labels) == len(pairs) <= 30, "labels must be unique and few"
    for name, value in pairs:
        assert re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]{0,1023}", name), f"bad label name {name!r}"
        assert 0 < len(value.encode()) <= 2048, f"bad value of {name}"
    assert "service_name" in labels
    return labels


def checked_ids(labels_of_samples):
    """Any other label on a sample would become a series."""
    found = tuple(filter(None, labels_of_samples))
    for name, value in (pair for labels in found for pair in labels.items()):
        assert re.fullmatch(r"span_id=[0-9a-f]{16}|trace_id=[0-9a-f]{32}", f"{name}={value}")
    return found


def read_pprof(pairs, raw):
    labels = read_labels([(pair.name, pair.value) for pair in pairs])
    pprof = parse_pprof(raw.raw_profile)
    assert pprof.string_table[0] == "" and pprof.duration_nanos > 0
    assert pprof.period > 0 or not pprof.period_type.type, "only a period with no type may be zero"
    for table in (pprof.mapping, pprof.location, pprof.function):
        assert [entry.id for entry in table] == list(range(1, len(table) + 1)), "ids are positions"
    assert all(place.line and place.mapping_id <= len(pprof.mapping) for place in pprof.location)
    assert all(len(s.value) == 1 and s.value[0] > 0 for s in pprof.sample)
    (sample_type,) = pprof.sample_type
    kind = type_id(pprof.string_table, labels.pop("__name__"), sample_type, pprof.period_type)
    stored = Stored(labels, kind, pprof.time_nanos, pprof_stacks(pprof), pprof.ByteSize())
    text = pprof.string_table
    stored.comments = tuple(text[index] for index in pprof.comment)
    stored.with_ids = checked_ids(
        {text[label.key]: text[label.str] for label in sample.label} for sample in pprof.sample
    )
    return pprof, stored


class Store:
    def __init__(self):
        self.profiles = []
        self.allowance, self.allowance_at = BURST, time.monotonic()

    def apply_pyroscope_limits(self, profile, nr_stacks):
        assert 0 < nr_stacks <= 16000, "too many samples"
        assert profile.size <= BURST, "larger than the burst"
        assert -600 < time.time() - profile.time_ns / 1e9 < 3600, "too old or too new"
        now = time.monotonic()
        self.allowance = min(BURST, self.allowance + (now - self.allowance_at) * RATE)
        self.allowance_at = now
        if profile.size > self.allowance:
            raise Throttled
        self.allowance -= profile.size

    def keep(self, profile):
        identity = (profile.labels, profile.type, profile.time_ns // 10**6)
        twins = [p for p in self.profiles if (p.labels, p.type, p.time_ns // 10**6) == identity]
        assert not twins, "the same labels and time as another profile"
        self.profiles.append(profile)

    def pyroscope(self, message):
        (series,) = parse("PushRequest", message).series
        pprof, profile = read_pprof(series.labels, *series.samples)
        assert profile.labels.pop("__delta__") == "false"
        self.apply_pyroscope_limits(profile, len(pprof.sample))
        if profile.type.startswith("process_cpu:"):
            profile.stacks = in_samples(profile.stacks, pprof.period)
        self.keep(profile)

    def parca(self, message):
        (series,) = parse("WriteRawRequest", message).series
        _, profile = read_pprof(series.labels.labels, *series.samples)
        assert not profile.with_ids, "each id would become a series"
        self.keep(profile)

    def otlp(self, message):
        request = parse("ExportRequest", message)
        tables = request.dictionary
        assert len(tables.ListFields()) == 7 and tables.strings[0] == ""
        for field, table in tables.ListFields():
            assert field.name == "strings" or table[0].ByteSize() == 0, "entry 0 must be empty"
        for mapping in tables.mappings:
            for attribute in (tables.attributes[index] for index in mapping.attributes):
                assert tables.strings[attribute.key] == "process.executable.build_id.gnu"
                assert re.fullmatch("[0-9a-f]+", attribute.value.string)
        (resource,) = request.resource_profiles
        (scope,) = resource.scope_profiles
        (sent,) = scope.profiles
        pairs = [(pair.key, pair.value.string) for pair in resource.resource.attributes]
        assert "service.name" in dict(pairs) and sent.duration > 0
        assert sent.period > 0 or not sent.period_type.type
        labels = read_labels([(key.replace(".", "_"), value) for key, value in pairs])
        kind = type_id(tables.strings, scope.scope.name, sent.sample_type, sent.period_type)
        profile = Stored(labels, kind, sent.time, otlp_stacks(tables, sent), len(message))
        profile.with_ids = checked_ids(
            {field.name: value.hex() for field, value in tables.links[sample.link].ListFields()}
            for sample in sent.samples
        )
        self.apply_pyroscope_limits(profile, len(sent.samples))
        self.keep(profile)


def otlp_stacks(tables, profile):
    def name_of(line):
        # Parca takes the function before the one that is named.
        assert tables.functions[line.function - 1] == tables.functions[line.function]
        return tables.strings[tables.functions[line.function].name]

    frames = [[name_of(line) for line in place.lines] for place in tables.locations]
    stacks = Counter()
    for sample in profile.samples:
        (value,) = sample.values
        indexes = tables.stacks[sample.stack].locations
        stacks[tuple(name for index in indexes for name in frames[index])] += value
    return stacks
