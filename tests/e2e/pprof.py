"""Reads pprof files with Google's protobuf library and Google's own profile.proto."""

import functools
import gzip
import math
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory

PROTO_DIR = "/usr/share/gocode/src/github.com/google/pprof/proto"
TRUNCATED = "[truncated: "


@functools.cache
def profile_class():
    command = ["protoc", "-I", PROTO_DIR, "--descriptor_set_out=/dev/stdout", "profile.proto"]
    files = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(command))
    return message_factory.GetMessages(files.file)["perftools.profiles.Profile"]


@dataclass(frozen=True)
class Frame:
    name: str
    module: str
    address: int
    file: str
    line: int
    inlined: bool

    @property
    def is_kernel(self):
        return self.module.startswith("[kernel.kallsyms]")


@dataclass
class Sample:
    frames: list  # From the root to the leaf, with inlined functions expanded.
    labels: dict
    values: dict

    @property
    def count(self):
        return self.values["samples"]

    @functools.cached_property
    def user(self):
        """The names of the user frames, from the root, including any [truncated: ...] one."""
        return [frame.name for frame in self.frames if not frame.is_kernel]

    @property
    def kernel(self):
        return [frame.name for frame in self.frames if frame.is_kernel]

    @property
    def cut(self):
        """Why the stack is truncated, or None."""
        root = self.frames[0].name
        return root[len(TRUNCATED) : -1] if root.startswith(TRUNCATED) else None

    def chain(self, module):
        """The names of the frames in the file whose base name is `module`."""
        return [frame.name for frame in self.frames if Path(frame.module).name == module]


class Samples(list):
    # Seconds of the whole recording in which no tick could come, and which a hypervisor took.
    suppressed = stolen = 0

    @property
    def total(self):
        return sum(sample.count for sample in self)

    @property
    def seconds(self):
        return sum(sample.values["cpu"] for sample in self) / 1e9

    def where(self, predicate=lambda sample: True, **labels):
        part = Samples(s for s in self if labels.items() <= s.labels.items() and predicate(s))
        part.suppressed, part.stolen = self.suppressed, self.stolen
        return part

    def expect_seconds_within(self, low, high=math.inf):
        """Of CPU time. A program may be charged for a long pause of its virtual CPU, which has no
        ticks, and not for a short one, which has. Both are a few milliseconds on a quiet host."""
        assert low - self.suppressed <= self.seconds <= high + self.stolen, (
            f"{self.seconds:.3f} s is not within {low:.3f} to {high:.3f} s, with"
            f" {self.suppressed:.3f} s suppressed and {self.stolen:.3f} s stolen:\n{self.describe()}"
        )

    def expect_seconds(self, truth, rel=0, abs=0):
        margin = max(truth * rel, abs)
        self.expect_seconds_within(truth - margin, truth + margin)

    def under(self, function):
        return self.where(lambda sample: function in sample.user)

    def share(self, predicate):
        assert self.total > 0, "there are no samples"
        return self.where(predicate).total / self.total

    @property
    def whole_share(self):
        """Of the samples that have a user stack."""
        return self.where(lambda sample: sample.user).share(lambda sample: not sample.cut)

    def describe(self, limit=12):
        """The heaviest stacks, for a failure's message."""
        counts = {}
        for sample in self:
            line = ";".join([sample.labels.get("comm", ""), *sample.user])
            counts[line] = counts.get(line, 0) + sample.count
        heaviest = sorted(counts.items(), key=lambda item: -item[1])[:limit]
        return "\n".join(f"{count} {line[:400]}" for line, count in heaviest)

    def describe_cut(self):
        return self.where(lambda sample: sample.cut).describe()


class Profile(Samples):
    def __init__(self, data):
        self.message = message = profile_class().FromString(
            gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        )
        self.strings = text = list(message.string_table)
        self.comments = [text[index] for index in message.comment]
        self.types = [(text[each.type], text[each.unit]) for each in message.sample_type]
        if gap := re.search(r"kernel suppressed: (\d+)", "\n".join(self.comments)):
            self.suppressed = int(gap[1]) * message.period / 1e9
        modules = {mapping.id: text[mapping.filename] for mapping in message.mapping}
        functions = {function.id: function for function in message.function}
        frames = {
            location.id: [
                Frame(
                    name=text[functions[line.function_id].name],
                    module=modules.get(location.mapping_id, ""),
                    address=location.address,
                    file=text[functions[line.function_id].filename],
                    line=line.line,
                    inlined=depth > 0,
                )
                for depth, line in enumerate(reversed(location.line))
            ]
            for location in message.location
        }
        super().__init__(
            Sample(
                frames=[frame for each in reversed(sample.location_id) for frame in frames[each]],
                labels={text[label.key]: text[label.str] for label in sample.label},
                values={name: value for (name, _), value in zip(self.types, sample.value)},
            )
            for sample in message.sample
        )

    @classmethod
    def read(cls, path):
        return cls(Path(path).read_bytes())

    def stated(self, what):
        """A number from the account in the comments: "taken", "lost", "finished in user space"."""
        return int(re.search(rf"(\d+) {what}", "\n".join(self.comments)).group(1))
