"""Runs `wick record` in a guest and reads what it wrote."""

import gzip
import re
from collections import Counter
from dataclasses import dataclass

from qemu import Guest

# An emulated CPU is some twenty times slower, so a higher rate would leave it little else to do.
RECORD = "wick record -F 199 -o /tmp/last.folded -o /tmp/last.pb.gz"
# For a wick that logs at the debug level to /tmp/messages.
AWAIT_RUNTIME = """
    until grep -Eq 'reading the [a-z]+ frames|native frames' /tmp/messages || ! kill -0 $wick; do
        sleep 0.5
    done
"""


@dataclass
class Stacks:
    """Sample counts by folded stack: the process's name, then the frames down to the leaf."""

    counts: Counter[str]

    def __len__(self) -> int:
        return self.counts.total()

    def __repr__(self) -> str:
        lines = "".join(f"\n{count:5} {stack}" for stack, count in self.counts.most_common(12))
        return re.sub(r"(;[^;\n]+)\1{3,}", lambda run: f"{run[1]} x{run[0].count(';')}", lines)

    def matching(self, pattern: str) -> "Stacks":
        """Those in which the pattern is found."""
        return Stacks(Counter({s: n for s, n in self.counts.items() if re.search(pattern, s)}))

    def without(self, pattern: str) -> "Stacks":
        return Stacks(self.counts - self.matching(pattern).counts)

    def whole(self) -> "Stacks":
        """For checks of exact chains. expect_whole() bounds how many that leaves out."""
        return self.without(r";\[truncated")

    def expect(self, pattern: str, at_least: int = 50) -> None:
        found = len(self.matching(pattern))
        assert found >= at_least, f"only {found} samples match {pattern} among {self}"

    def expect_all(self, pattern: str) -> None:
        others = self.without(pattern)
        assert not others, f"these do not match {pattern}: {others}"

    def expect_whole(self, share: float = 1) -> None:
        """Of the samples that have a user stack."""
        walked = self.matching(r"^[^;]+;(?![^;]+_\[k\])")
        cut = walked.matching(r";\[truncated")
        assert len(cut) <= (1 - share) * len(walked), f"{len(cut)} of {len(walked)} are cut: {cut}"

    def processes(self) -> set[str]:
        return {stack.partition(";")[0] for stack in self.counts}


@dataclass
class Recording:
    stacks: Stacks
    messages: str
    profile: bytes

    def account(self, what: str) -> int:
        """The number before `what` in the profile's comments, such as "taken"."""
        found = re.search(rf"(\d+) {what}".encode(), self.profile)
        assert found, f"the profile does not say how many were {what}"
        return int(found[1])


def paused(name: str, arguments: str) -> str:
    """A script that starts `chains` as /tmp/NAME, waiting for SIGCONT, with its pid in $NAME."""
    return f"""
        install -m 700 /run/bin/chains /tmp/{name}
        /tmp/{name} {arguments} paused & {name}=$!
        until grep -q 'State:.T' /proc/$!/status; do sleep 0.1; done
    """


def while_recording(arguments: str, work: str, prefix: str = "") -> str:
    """A script that does `work` only while wick samples, so as not to slow its start and end.

    With --pid, `work` must see the target end, which ends the recording.
    """
    return f"""
        : >/tmp/messages
        {prefix} {RECORD} {arguments} 2>/tmp/messages & wick=$!
        until grep -q 'sampling at' /tmp/messages || ! kill -0 $wick; do sleep 0.2; done
        {work}
        {"" if "--pid" in arguments else "kill $wick"}
        wait $wick || failed=$?
        cat /tmp/messages >&2
        test -z "$failed"
    """


def record_runtime(guest: Guest, command: str, seconds: int = 2) -> Stacks:
    """Of a workload that says when it is warm, until it has run that long after wick has read it."""
    work = f"""
        {AWAIT_RUNTIME}
        ticks() {{ cut -d' ' -f14 /proc/$target/stat; }}
        goal=$(($(ticks) + {100 * seconds}))
        while [ "$(ticks)" -lt $goal ]; do sleep 0.2; done
        kill $wick
    """
    script = f"""
        : >/tmp/said
        {command} >/tmp/said & target=$!
        until grep -Eq 'ready|warm' /tmp/said; do kill -0 $target; sleep 0.5; done
        {while_recording("--log-level debug --pid $target", work)}
        kill -9 $target
    """
    return record_with(guest, script).stacks


def record(guest: Guest, arguments: str) -> Recording:
    return record_with(guest, f"{RECORD} {arguments}")


def record_with(guest: Guest, script: str) -> Recording:
    """`script` runs RECORD once, among whatever else it does."""
    result = guest.run(f"{script}\ncp /tmp/last.* /exchange\nrm /tmp/last.*")
    counts: Counter[str] = Counter()
    for line in (guest.exchange / "last.folded").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        counts[stack] += int(count)
    profile = gzip.decompress((guest.exchange / "last.pb.gz").read_bytes())
    return Recording(Stacks(counts), result.stderr, profile)
