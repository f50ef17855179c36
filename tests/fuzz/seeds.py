"""seeds.py FOLDER: makes a first corpus for each fuzzer, from real files where there are any."""

import gzip
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "symbols"))
import symbolizers as tools

SMALL = ["-O2", "-g", "-shared", "-fPIC", "-Wl,-z,noseparate-code,-z,max-page-size=4096"]
GO_SOURCE = """package main
import ("os"; "runtime/pprof")
func main() { pprof.Lookup("goroutine").WriteTo(os.Stdout, 0) }
"""
FOLDED = "# a note\r\nmain;a b_[j];read_[k] 12\r\n{main};<\u00e9>\t3.0\n"
SPEEDSCOPE = """{"shared": {"frames": [{"name": "p", "wick": "process"}, {"name": "a", "file": "f",
"line": 3}, {"name": "k", "wick": "kernel"}]}, "profiles": [{"type": "sampled", "name": "one",
"unit": "seconds", "samples": [[0, 1], [1, 2]], "weights": [1, 0.5], "wick": {"type": "cpu",
"period": 10, "duration_ns": 5}}, {"type": "evented", "name": "two", "unit": "nanoseconds",
"events": [{"type": "O", "frame": 1, "at": 0}, {"type": "C", "frame": 1, "at": 7}]}]}"""
CONFIG = """x-a: &a {zone: b}
labels: {<<: [*a], c: !!str 1}
pyroscope: {url: "http://a:1", header: ["A: b"], token_file: t}
history: yes
pid: [1, 2]
match: |
  a="b"
relabel_configs:
- {source_labels: [a, __meta_b], regex: '(?P<n>.*);(.*)', target_label: x$2, replacement: '${n}$$'}
- {action: labelmap, regex: __meta_(.+)}
- {action: hashmod, source_labels: [a], modulus: 3, target_label: h}
- {action: uppercase, source_labels: [a], target_label: u}
- {action: labeldrop, regex: h}
- {action: keepequal, source_labels: [a], target_label: u}
"""


def elf_files(scratch: Path) -> list[Path]:
    source, cpp = tools.PROGRAMS / "layers.c", tools.PROGRAMS / "second_unit.cc"
    builds: list[list[tools.Word]] = [
        ["gcc", "-gdwarf-4", source],
        ["gcc", "-gdwarf-5", "-gz", source],
        ["gcc", "-fno-asynchronous-unwind-tables", "-flto", source],
        ["clang", "-gdwarf-5", "-ffunction-sections", source],
        ["g++", "-g1", "-DENTRY=entry", cpp],
    ]
    files = [scratch / f"{number}.so" for number in range(len(builds))]
    for file, (compiler, *flags) in zip(files, builds):
        tools.output_of(compiler, *SMALL, "-DROUNDS=2", *flags, "-o", file)
    tools.output_of("dwz", files[0])
    tools.output_of("xz", "-k", files[0])
    section = f"--add-section=.gnu_debugdata={files[0]}.xz"
    tools.output_of("objcopy", "--strip-all", section, files[0], scratch / "mini.so")
    return [*files, scratch / "mini.so"]


def sections_of(index: bytes) -> list[bytes]:
    (count,) = struct.unpack_from("<I", index, 12)
    places = struct.iter_unpack("<QQ", index[16 : 16 + 16 * count])
    return [index[offset : offset + size] for offset, size in places]


def merged_index(binary: Path, cache: Path) -> bytes:
    """One index with the symbols, names and lines that the agent keeps in three."""
    tools.ask_wick(binary, list(tools.text_range(binary)), "--cache-dir", cache)
    files = [file.read_bytes() for file in cache.glob("indexes/*.index")]
    sections = [max(each, key=len) for each in zip(*map(sections_of, files))]
    header, body = files[0][:16], b""
    for section in sections:
        header += struct.pack("<QQ", 16 + 16 * len(sections) + len(body), len(section))
        body += section + bytes(-len(section) % 16)
    return header + body


def walks() -> list[bytes]:
    """For each kind of rule, a table of one row and a stack of plausible words."""
    header, guide, row = struct.pack("<4I", 0, 1, 1, 0), struct.pack("<I", 1) * 64, bytes(16)
    stack_pointer = 7 if os.uname().machine == "x86_64" else 31
    words = struct.pack("<128H", *[129, 0x1000] * 64)
    rules = [
        struct.pack("<i4B4h", 16, kind, stack_pointer, 0, 0, -7, 0, 0, 0) for kind in range(12)
    ]
    chunks = [header + guide + row + rule for rule in rules]
    return [bytes([len(chunk) // 16]) + chunk + b"\1" + words for chunk in chunks]


def history_block() -> bytes:
    """A header, parts, labels and samples, each after its length: main calls work."""
    blobs = [
        b"\2n\0count\0inuse_x\0bytes\0\1n\0count\0\1",
        b"\1\2main\0work\0\1\0\11\0\1\0\2\0\0\1\5\0\0\1\7\2\20\1\1\0\6\21\0\1\0\10\2\0\0\0\0",
        b"\12\1\0\3\0pid\0001\0\1\1\2\2\3\7",
        b"\1\1\1\2\3\4",
    ]
    return b"".join(bytes([len(blob)]) + blob for blob in blobs)


GO_WITH_LABELS = """package main
import ("context"; "runtime/pprof")
func main() { pprof.SetGoroutineLabels(context.TODO()) }
"""
PAYLOAD = b"\n\x15\n\x13\n\x0cservice.name\x12\x03\n\x01a"
PAYLOAD += b"\x12\x28\n\x1dthreadlocal.attribute_key_map\x12\x07\x2a\x05\n\x03\n\x01k"
PAYLOAD_HEADER = (b"OTEL_CTX", 2, len(PAYLOAD), 1, 32)


def tls_libraries(scratch: Path) -> list[bytes]:
    """Each lies in its file as it would in memory."""
    source = Path(__file__).parents[1] / "workloads/requests/variable.c"
    flags = ["-shared", "-fPIC", "-nostdlib", "-s", "-Wl,-N,--no-warn-rwx-segments"]
    libraries = []
    for more in ("-Wl,--hash-style=sysv", "-ftls-model=initial-exec"):
        subprocess.run(["cc", *flags, more, "-o", scratch / "tls.so", source], check=True)
        libraries.append((scratch / "tls.so").read_bytes())
    return libraries


def thread_memory() -> bytes:
    """A g at 16 with its m at 128 and its labels at 384, and a record at 512."""
    words = {8: 512, 24: 384, 64: 128, 192: 7, 312: 16, 384: 400, 392: 1}
    words |= {400: 540, 408: 3, 416: 540, 424: 2, 512: 1, 528: 1, 536: 0x61_0100_0003_0001}
    return struct.pack("<80Q", *(words.get(8 * place, 0) for place in range(80)))


def main(folder: Path, scratch: Path) -> None:
    files = elf_files(scratch)
    (scratch / "main.go").write_text(GO_SOURCE)
    (scratch / "empty.go").write_text("package main\nfunc main() {}\n")
    tools.build_go(folder, "go-program", "-ldflags=-s -w", source=str(scratch / "empty.go"))
    (scratch / "labels.go").write_text(GO_WITH_LABELS)
    tools.build_go(folder, "go-program-with-labels", source=str(scratch / "labels.go"))
    dumper = tools.build_go(scratch, "dumper", source=str(scratch / "main.go"))
    names = [*tools.symbol_table(files[4]), "_RINvNtCs1_4core3ptr13drop_in_placeNtCs2_1a1BEB2_"]
    names += ["_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "a<b>::operator<< <c>"]
    corpora = {
        "elf": [file.read_bytes() for file in files],
        "dwarf": [file.read_bytes() for file in files[:-1]],
        "pclntab": [bytes([area, 8, 0, 255]) for area in range(8)] + [b"\0"],
        "index": [merged_index(files[4], scratch / "cache")],
        "demangle": [name.encode() for name in names],
        "pprof": [gzip.decompress(subprocess.check_output([dumper]))],
        "folded": [FOLDED.encode("utf-8-sig"), FOLDED.encode("utf-16")],
        "speedscope": [SPEEDSCOPE.encode()],
        "proc": [
            b"5600a000-5600b000 r-xp 00002000 fe:00 1234    /usr/bin/a b (deleted)",
            b"loop 32768 0 - Live 0xffffffffc0000000\nffffffffc0000000 8000 loop ab\n",
            b"ffffffff81000000 T _stext\nffffffff81000100 T _etext\nffffffffc0001000 t b\t[bpf]\n",
        ],
        "spool": [b"0000000000000000001-0000000a-3.v1", b"wickpsh1" + bytes(80)],
        "history": [history_block()],
        "moment": [b"yesterday 3:10:05.5 pm +01:00", b"2026-03-14T03:10:00Z", b"now-1h", b"@1.5"],
        "walker": walks(),
        "go_labels": [bytes(192)],
        "loaded_object": tls_libraries(scratch),
        "process_context": [PAYLOAD, struct.pack("<8sIIQQ", *PAYLOAD_HEADER) + PAYLOAD + bytes(8)],
        "thread_context": [bytes([kind]) + thread_memory() for kind in range(8)],
        "perf_map": [
            b"\0371000 40 outer\n0x1020 0X8 void f(int) \r\n1030 40 half",
            b"\0" + b"1 1 a\n" * 9,
        ],
        "hotspot": [struct.pack("<HB32x512H", pc, 1, *range(0, 4096, 8)) for pc in (80, 2048)],
        "v8": [bytes([kind]) + struct.pack("<64H", *range(1, 512, 8)) for kind in range(8)],
        # Every word points into the middle, which makes an endless chain of frames.
        "python": [bytes([row]) + struct.pack("<Q", 1024) * 1200 for row in range(11)],
        "selector": [
            b'{a=~"(?i)[\\\\w-.]+\\u00e9|(?P<n>x{2,3}?)", "b.c"!=\'\\101\',}\0web-1',
            b"a!~`\\Qa\\E\\p{Greek}[^[:digit:]\\S]*\\x{41}`\0a",
        ],
        "config": [CONFIG.encode(), CONFIG.encode("utf-16")],
    }
    for name, seeds in corpora.items():
        (folder / name).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).resolve(), Path(temporary))
