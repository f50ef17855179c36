"""What the tests of Node.js and its benchmark share."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

MODULE = "[runtime: javascript]"
UNKNOWN = "[unknown javascript function]"
TYPESCRIPT = Path("/usr/share/nodejs/typescript/lib")

Function = tuple[str, str]  # Its name, or "" if it has none, and its script's base name.


def compile_command(node: Any, *flags: str) -> list[str]:
    """The TypeScript compiler, checking its own declarations and those of the language."""
    options = ["--noEmit", "--lib", "es2020,dom", "--typeRoots", str(TYPESCRIPT / "none")]
    # Enough work to outweigh Node's start-up, which runs before wick has read the runtime.
    names = ("typescriptServices", "typescript", "tsserverlibrary", "protocol")
    sources = [TYPESCRIPT / f"{name}.d.ts" for name in names]
    return [str(word) for word in (node, *flags, TYPESCRIPT / "tsc.js", *options, *sources)]


def as_shares(counts: Counter[Function]) -> dict[Function, float]:
    return {function: count / counts.total() for function, count in counts.most_common()}


def shares_by_node(path: Path) -> dict[Function, float]:
    """Each function's own share of the time in JavaScript, in what `node --cpu-prof` wrote."""
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {child: node for node in profile["nodes"] for child in node.get("children", [])}
    counts: Counter[Function] = Counter()
    for sample in profile["samples"]:
        node = nodes[sample]
        # Natives and regular expressions count for their caller. The collector has none.
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node:
            counts[node["callFrame"]["functionName"], Path(node["callFrame"]["url"]).name] += 1
    return as_shares(counts)


def shares_by_wick(samples: Any) -> dict[Function, float]:
    """The same, counting native code for the innermost function and leaving out the collector."""
    counts: Counter[Function] = Counter()
    for sample in samples:
        frames = [frame for frame in sample.frames if frame.module == MODULE and frame.file]
        # Under process.exit(), Node.js has stopped its profiler and is writing the profile.
        if frames and not any("CollectGarbage" in name or name == "exit" for name in sample.user):
            name = "" if frames[-1].name.startswith("(anonymous") else frames[-1].name
            counts[name, Path(frames[-1].file).name] += sample.count
    return as_shares(counts)
