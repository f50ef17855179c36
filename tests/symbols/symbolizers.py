"""Asks wick's library and other symbolizers about the same addresses."""

import os
import random
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
SYMBOLIZE = (
    Path(os.environ.get("WICK", HERE.parents[1] / "build/wick")).resolve().parent / "symbolize"
)

Word = str | Path | int


@dataclass(frozen=True)
class Frame:
    system_name: str
    file: str
    line: int
    name: str = field(default="", compare=False)
    start_line: int = field(default=0, compare=False)


Chain = list[Frame]  # The innermost inlined function first.


def output_of(*command: Word, text: str = "", env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(
        words, input=text, capture_output=True, text=True, errors="replace", env=env, timeout=600
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed: {result.stderr}")
    return result.stdout


def as_lines(addresses: list[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def libc() -> Path:
    maps = Path("/proc/self/maps").read_text()
    return Path(re.findall(r"/\S*/libc\.so\.6", maps)[0])


def build_cpp(folder: Path) -> Path:
    output_of("g++", "-O2", "-g", "-o", folder / "templates", PROGRAMS / "templates.cc")
    return folder / "templates"


def build_rust(folder: Path, *flags: str) -> Path:
    output_of("rustc", "-O", "-g", *flags, "-o", folder / "iterators", PROGRAMS / "iterators.rs")
    return folder / "iterators"


def text_range(binary: Path) -> range:
    sections = output_of("readelf", "-SW", binary)
    start, size = re.findall(r" \.text +\w+ +(\w+) \w+ (\w+)", sections)[0]
    return range(int(start, 16), int(start, 16) + int(size, 16))


def pick_addresses(binary: Path, count: int) -> list[int]:
    """Bytes of .text at random, but the same ones each time."""
    code = text_range(binary)
    return random.Random(1).sample(code, min(count, len(code)))


def symbol_table(binary: Path, *flags: str) -> dict[str, range]:
    rows = (line.split(maxsplit=3) for line in output_of("nm", "-S", *flags, binary).splitlines())
    return {
        row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16))
        for row in rows
        if len(row) == 4 and row[2] in "tTwWi"
    }


def parse_wick(text: str) -> list[Chain]:
    chains = []
    for block in text.split("\n\n")[:-1]:
        rows = [line.split("\t") for line in block.split("\n")]
        chains.append([Frame(r[3], r[1], int(r[2]), r[0], int(r[4])) for r in rows if r[0]])
    return chains


def ask_wick(binary: Word, addresses: list[int], *flags: Word) -> list[Chain]:
    return parse_wick(
        output_of(SYMBOLIZE, "--all-fields", *flags, binary, text=as_lines(addresses))
    )


def ask_llvm(binary: Path, addresses: list[int]) -> list[Chain]:
    text = output_of("llvm-symbolizer", "--no-demangle", "-e", binary, text=as_lines(addresses))
    chains = []
    for block in text.split("\n\n")[:-1]:
        lines = block.replace("??", "").split("\n")
        places = (place.rsplit(":", 2) for place in lines[1::2])
        chain = [Frame(name, place[0], int(place[1])) for name, place in zip(lines[::2], places)]
        chains.append([frame for frame in chain if frame.system_name])
    return chains


def same_place(ours: Frame, theirs: Frame) -> bool:
    # Without a line, llvm-symbolizer fills in a file from the symbol table. It also repeats the
    # unit's folder where that is relative, as Debian's are.
    ours_path, their_path = os.path.normpath(ours.file), os.path.normpath(theirs.file)
    return ours.line == theirs.line and (
        not ours.line or their_path == ours_path or their_path.endswith("/" + ours_path)
    )


def debug_file_of(binary: Path) -> Path:
    """The installed debug file, whose symbols llvm-symbolizer reads only if given it; or `binary`."""
    for build_id in re.findall(r"Build ID: (\w+)", output_of("readelf", "-n", binary)):
        path = Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
        if path.exists():
            return path
    return binary


def aliases_of(binary: Path) -> dict[str, set[int]]:
    aliases: dict[str, set[int]] = {}
    for address, name in re.findall(r"^(\w+) \w ([^@\n]+)", output_of("nm", binary), re.M):
        aliases.setdefault(name, set()).add(int(address, 16))
    return aliases


def judge(ours: Chain, theirs: Chain, aliases: dict[str, set[int]]) -> str:
    """How two answers differ, or "same". Two names of one address count as the same function."""
    if not ours and len(theirs) == 1 and not theirs[0].line:
        return "only the other has a name, and no line"
    if len(ours) != len(theirs):
        return "another depth"
    if not ours:
        return "same"
    if not all(map(same_place, ours, theirs)):
        return "another line"
    if [f.system_name for f in ours[:-1]] != [f.system_name for f in theirs[:-1]]:
        return "another inlined function"
    our_name, their_name = ours[-1].system_name, theirs[-1].system_name.split("@")[0]
    if our_name == their_name or aliases.get(our_name, set()) & aliases.get(their_name, set()):
        return "same"
    return "another function"


def compare_with_llvm(binary: Path, addresses: list[int], ours: list[Chain]) -> Counter[str]:
    reference = debug_file_of(binary)
    aliases = aliases_of(reference)
    theirs = ask_llvm(reference, addresses)
    return Counter(judge(*pair, aliases) for pair in zip(ours, theirs, strict=True))


def build_go(folder: Path, name: str, *flags: str, source: str = "service.go") -> Path:
    environment = {**os.environ, "GOFLAGS": "", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
    output_of("go", "build", "-o", folder / name, *flags, PROGRAMS / source, env=environment)
    return folder / name


def compare_with_go(binary: Path, addresses: list[int], ours: list[Chain]) -> Counter[str]:
    """Go's tool gives the outermost function with the innermost line, and nothing between."""
    lines = output_of("go", "tool", "addr2line", binary, text=as_lines(addresses)).splitlines()
    verdicts: Counter[str] = Counter()
    for chain, name, place in zip(ours, lines[::2], lines[1::2], strict=True):
        file, line = place.rsplit(":", 1)
        if (chain[-1].name if chain else "?") != name:
            verdicts["another function"] += 1
        elif chain and not same_place(chain[0], Frame(name, file, max(int(line), 0))):
            verdicts["another line"] += 1
        else:
            verdicts["same"] += 1
    return verdicts
