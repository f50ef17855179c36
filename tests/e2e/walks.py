"""Records a program with its stacks walked in the kernel, or in user space."""

from collections import Counter

import pytest

# In this order the first leaves the program indexed for the second.
on_both_paths = pytest.mark.parametrize("path", ["user space", "kernel"])
indexed = set()


def record_on(path, record, *command, **options):
    flags = ["--table-memory", "0"] if path == "user space" else []
    # The kernel walks nothing until the files are indexed, which can take longer than the program.
    if path == "kernel" and command[0] not in indexed:
        record("--", *command, **options)
    indexed.add(command[0])
    # The ring must outlast a stall of the agent on a loaded machine.
    profile = record(*flags, "--buffer-size", "64MiB", "--", *command, frequency=1999, **options)
    with_stack = profile.where(lambda sample: sample.user).total
    late = profile.stated("finished in user space")
    assert late >= 0.95 * with_stack if flags else late < 0.8 * with_stack, profile.comments
    return profile


def chains_of(profile):
    chains = Counter()
    for sample in profile:
        chains[";".join(sample.user)] += sample.count
    return chains


def check_whole(profile, share=0.995):
    assert profile.whole_share >= share, profile.describe_cut()
