"""Writes profiles with chosen content, with Google's protobuf library."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pprof import profile_class

CPU = (("samples", "count"), ("cpu", "nanoseconds"))
TICK = 10_000_000
CPU_PERIOD = ("cpu", "nanoseconds", TICK)


class Frame(NamedTuple):
    name: str
    module: str = ""
    file: str = ""
    line: int = 0


def serialize(
    samples: Iterable[tuple[Sequence[Frame], Iterable[int], dict[str, str]]],
    types: Any,
    period: tuple[str, str, int],
    seconds: float,
    start: float = 0,
) -> bytes:
    """A sample is its frames from the root, its values and its labels."""
    message = profile_class()(time_nanos=int(start) * 10**9, duration_nanos=int(seconds * 1e9))
    strings = {"": 0}
    modules = {"": 0}
    locations: dict[Frame, int] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    def locate(frame: Frame) -> int:
        if frame.module not in modules:
            number = modules[frame.module] = len(modules)
            message.mapping.add(id=number, filename=text(frame.module), has_functions=True)
        if frame not in locations:
            number = locations[frame] = len(locations) + 1
            message.function.add(id=number, name=text(frame.name), filename=text(frame.file))
            location = message.location.add(id=number, mapping_id=modules[frame.module])
            location.line.add(function_id=number, line=frame.line)
        return locations[frame]

    for name, unit in types:
        message.sample_type.add(type=text(name), unit=text(unit))
    name, unit, message.period = period
    message.period_type.type, message.period_type.unit = text(name), text(unit)
    for frames, values, labels in samples:
        sample = message.sample.add(value=values, location_id=map(locate, reversed(frames)))
        for key, value in labels.items():
            sample.label.add(key=text(key), str=text(value))
    message.string_table.extend(strings)
    return bytes(message.SerializeToString())
