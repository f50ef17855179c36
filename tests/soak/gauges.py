"""What an agent holds, read from the kernel rather than from the agent's own metrics."""

import ctypes
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
BPF_MAP_TYPE_HASH = 1
LIBBPF = ctypes.CDLL("libbpf.so.1")


@dataclass(frozen=True)
class Gauge:
    name: str
    slack: float  # Growth that noise can explain.


def numbers_in(path: Path) -> dict[str, int]:
    return {name: int(n) for name, n in re.findall(r"^(\w+):\s+(\d+)", path.read_text(), re.M)}


def count_keys(map_id: int, key_size: int, at_most: int) -> int:
    descriptor = LIBBPF.bpf_map_get_fd_by_id(map_id)
    assert descriptor >= 0, "cannot open the agent's map"
    key, count = ctypes.create_string_buffer(key_size), 0
    while count < at_most and not LIBBPF.bpf_map_get_next_key(
        descriptor, key if count else None, key
    ):
        count += 1
    os.close(descriptor)
    return count


def map_entries(process: Path) -> int:
    """Of all hash maps: the others have a fixed number."""
    maps = {}
    for descriptor in (process / "fdinfo").iterdir():
        with suppress(OSError):
            info = numbers_in(descriptor)
            if info.get("map_type") == BPF_MAP_TYPE_HASH:
                maps[info["map_id"]] = info["key_size"], info["max_entries"]
    assert maps, "the agent has no hash maps"
    return sum(count_keys(map_id, *sizes) for map_id, sizes in maps.items())


def disk_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(f"{parent}/{name}").st_blocks * 512
    return total


def read_gauges(pid: int, data_dir: Path) -> dict[Gauge, float]:
    process = Path(f"/proc/{pid}")
    status = numbers_in(process / "status")
    return {
        Gauge("MiB resident", 1.5): status["VmRSS"] / 1024,
        Gauge("MiB of heap", 0.5): status["RssAnon"] / 1024,
        Gauge("mappings", 40): len((process / "maps").read_text().splitlines()),
        Gauge("threads", 2): status["Threads"],
        Gauge("descriptors", 3): len(list((process / "fd").iterdir())),
        Gauge("BPF map entries", 60): map_entries(process),
        Gauge("MiB on disk", 1): disk_bytes(data_dir) / MIB,
    }
