"""Makes profiles with chosen content, and reads what the views make of them."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import WICK, run
from pprof import profile_class

SVG = "{http://www.w3.org/2000/svg}"
CPU = (("samples", "count"), ("cpu", "nanoseconds"))
TICK = 10_000_000


def write_pprof(
    path: Path, samples: Any, types: Any = CPU, period: Any = None, seconds: float = 10
) -> Path:
    """A sample is (stack, count or values, labels); a frame is "name" or "name@module:file:line"."""
    message = profile_class()(duration_nanos=int(seconds * 1e9))
    strings = {"": 0}
    modules: dict[str, int] = {}
    locations: dict[str, int] = {}

    def text(value: str) -> int:
        return strings.setdefault(value, len(strings))

    def locate(frame: str) -> int:
        if frame not in locations:
            number = locations[frame] = len(locations) + 1
            name, _, place = frame.partition("@")
            module, file, line = (place or "/bin/app::0").rsplit(":", 2)
            if module not in modules:
                modules[module] = len(modules) + 1
                message.mapping.add(id=modules[module], filename=text(module), has_functions=True)
            message.function.add(id=number, name=text(name), filename=text(file))
            location = message.location.add(id=number, mapping_id=modules[module])
            location.line.add(function_id=number, line=int(line))
        return locations[frame]

    for name, unit in types:
        message.sample_type.add(type=text(name), unit=text(unit))
    name, unit, message.period = period or ("cpu", "nanoseconds", TICK)
    message.period_type.type, message.period_type.unit = text(name), text(unit)
    for stack, values, *labels in samples:
        sample = message.sample.add(value=[values, values * TICK] if types == CPU else values)
        sample.location_id.extend(locate(frame) for frame in reversed(stack.split(";")))
        for key, value in dict(*labels).items():
            sample.label.add(key=text(key), str=text(value))
    message.string_table.extend(strings)
    path.write_bytes(message.SerializeToString())
    return path


def printed(*arguments: object) -> str:
    result = run(WICK, *arguments)
    assert result.returncode == 0, result.stderr
    return str(result.stdout)


def as_json(*arguments: object) -> Any:
    return json.loads(printed(*arguments, "-n", 0, "--format", "json"))


def costs(*arguments: object, unit: int = TICK) -> dict[str, tuple[float, float]]:
    """Each row's flat and cumulative cost."""
    rows = as_json("report", *arguments)["rows"]
    return {row["name"]: (row["flat"]["value"] / unit, row["cum"]["value"] / unit) for row in rows}


def graphs(svg: str) -> list[dict[str, dict[str, str]]]:
    """For each flame graph, the attributes and the tooltip of the widest box of each name."""
    return [
        {
            (title.text or "").split("\n")[0]: {**rect.attrib, "tip": title.text or ""}
            for title, rect, _ in sorted(graph, key=lambda box: float(box[1].attrib["width"]))
        }
        for graph in ElementTree.fromstring(svg).findall(f"{SVG}g")
    ]
