"""Sums over the profile types whose samples are not ticks."""

from pprof import Samples


def amount(samples, column, function=None):
    """Of one sample type, in the samples whose stack has `function`."""
    return sum(s.values[column] for s in samples if not function or function in s.user)


def having(samples, column):
    return Samples(sample for sample in samples if sample.values[column])


def stacks(samples, column):
    """For a failure's message."""
    heaviest = sorted(having(samples, column), key=lambda sample: -sample.values[column])[:12]
    return "\n".join(f"{s.values[column]} {';'.join(s.user + s.kernel)}" for s in heaviest)


def notes(profile):
    return "\n".join(comment for comment in profile.comments if comment.startswith("note: "))
