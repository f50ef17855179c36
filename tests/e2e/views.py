"""Makes profiles with chosen content, and reads what the views make of them."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness import WICK, run
from pprof_writer import CPU, CPU_PERIOD, TICK, Frame, serialize

SVG = "{http://www.w3.org/2000/svg}"


def parse_frame(text: str) -> Frame:
    name, _, place = text.partition("@")
    module, file, line = (place or "/bin/app::0").rsplit(":", 2)
    return Frame(name, module, file, int(line))


def write_pprof(
    path: Path, samples: Any, types: Any = CPU, period: Any = None, seconds: float = 10
) -> Path:
    """A sample is (stack, count or values, labels); a frame is "name" or "name@module:file:line"."""
    rows = (
        (
            [parse_frame(frame) for frame in stack.split(";")],
            [values, values * TICK] if types == CPU else values,
            dict(*labels),
        )
        for stack, values, *labels in samples
    )
    path.write_bytes(serialize(rows, types, period or CPU_PERIOD, seconds))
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
