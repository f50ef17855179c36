"""Checks a profile of tests/workloads/requests against what the server itself measured."""

KINDS = ("cheap", "medium", "costly")
BITS = 6
# Requests that may have begun before wick had found the server.
IN_FLIGHT = 8


def trace_id(number):
    return f"{'ab' * 8}{number:016x}"


def names_of(sample):
    return [name.removeprefix("main.") for name in sample.user]


def number_of(sample):
    return int(sample.labels["span_id"], 16)


def check_no_foreign_ids(samples):
    """A stack spells the lowest bits of its request's number."""
    for sample in samples:
        names = names_of(sample)
        if "between_requests" in names:
            assert not {"span_id", "trace_id", "http_route"} & sample.labels.keys(), sample
        if "span_id" not in sample.labels:
            continue
        number = number_of(sample)
        assert sample.labels.get("trace_id", trace_id(number)) == trace_id(number)
        assert sample.labels.get("http_route", KINDS[number % 3]) == KINDS[number % 3]
        spelt = [name == "one" for name in names if name in ("zero", "one")]
        if not sample.cut:
            assert spelt == [bool(number >> bit & 1) for bit in range(len(spelt))], sample


def check_costs(profile, printed):
    """Each kind has its CPU time, from when wick knew of the server."""
    check_no_foreign_ids(profile)
    labelled = profile.where(lambda sample: "span_id" in sample.labels)
    assert labelled, profile.describe()
    first = min(map(number_of, labelled)) + IN_FLIGHT
    rows = [line.split() for line in printed.splitlines()]
    assert first < len(rows) * 0.6, "the server was found too late"
    counted = labelled.where(lambda sample: number_of(sample) >= first)
    assert counted.share(lambda sample: {"zero", "one"} & set(names_of(sample))) > 0.9
    for kind in KINDS:
        truth = sum(float(cost) for n, name, cost in rows if name == kind and int(n) >= first)
        found = counted.where(http_route=kind)
        print(f"{kind}: {found.seconds:.3f} s of {truth:.3f} s")
        found.expect_seconds(truth, rel=0.1)
