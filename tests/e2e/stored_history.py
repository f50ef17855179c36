"""Reads a history as docs/history.md describes its format, sharing no code with wick."""

import ctypes
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_getFrameContentSize.restype = ZSTD.ZSTD_decompress.restype = ctypes.c_size_t


def database_of(data_dir):
    return data_dir / "history/profiles.db"


def run_sql(data_dir, sql, mode="ro"):
    with closing(sqlite3.connect(f"{database_of(data_dir).as_uri()}?mode={mode}", uri=True)) as db:
        rows = db.execute(sql).fetchall()
        db.commit()
        return rows


def decompress(frame):
    size = ZSTD.ZSTD_getFrameContentSize(frame, ctypes.c_size_t(len(frame)))
    out = ctypes.create_string_buffer(size)
    got = ZSTD.ZSTD_decompress(out, ctypes.c_size_t(size), frame, ctypes.c_size_t(len(frame)))
    assert got == size
    return out.raw


class Blob:
    def __init__(self, data):
        self.data, self.at = data, 0

    def number(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def string(self):
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1].decode()

    def each(self):
        return range(self.number())

    def reference(self, parts):
        code = self.number()
        index = code - 1 if code else parts.next_new
        parts.next_new = max(parts.next_new, index + 1)
        return parts[index]


class Parts(list):
    next_new = 0


class Tree:
    """Keeps only the names of functions."""

    def __init__(self):
        self.strings, self.functions, self.locations = Parts([""]), Parts(), Parts()
        self.stacks = [()]

    def extend(self, blob):
        assert blob.number() == len(self.stacks)
        for parts in (self.strings, self.functions, self.locations):
            parts.next_new = len(parts)
        self.strings += [blob.string() for _ in blob.each()]
        blob.numbers(5 * blob.number())
        for _ in blob.each():
            self.functions.append(blob.reference(self.strings))
            for _ in range(blob.number() + 1):
                blob.reference(self.strings)
            blob.number()
        for _ in blob.each():
            blob.numbers(2)
            lines = [(blob.reference(self.functions), blob.number()) for _ in blob.each()]
            self.locations.append(tuple(name for name, _ in lines))
        for _ in blob.each():
            parent = self.stacks[-1 - blob.number()]
            self.stacks.append(blob.reference(self.locations) + parent)
        assert blob.at == len(blob.data)


@dataclass
class Slice:
    type: str
    period: int
    start_ns: int
    end_ns: int
    profiled_ns: int
    label_sets: list
    stacks: Counter  # The first value, by names from the leaf.


def read_slice(tree, type_name, header, start_ns, end_ns, labels, samples):
    sample_types = [(header.string(), header.string()) for _ in header.each()]
    profiled_ns, _, _, period = labels.numbers(4)
    strings = [labels.string() for _ in labels.each()]
    label_sets, nodes = [], []
    while labels.at < len(labels.data):
        pairs = [labels.numbers(2) for _ in labels.each()]
        label_sets.append({strings[name]: strings[value] for name, value in pairs})
        node = 0
        for _ in labels.each():
            node += samples.number()
            nodes.append(node)
        labels.numbers(len(sample_types))
    stacks = Counter()
    for node in nodes:
        stacks[tree.stacks[node]] += samples.number()
    return Slice(type_name, period, start_ns, end_ns, profiled_ns, label_sets, stacks)


def read_slices(data_dir):
    """Nothing while the agent has not made its tables."""
    query = """SELECT b.id, type, header, s.start_ns, s.end_ns, labels, samples, parts
        FROM slices s JOIN blocks b ON b.id = s.id / 65536 ORDER BY s.id"""
    try:
        rows = run_sql(data_dir, query)
    except sqlite3.OperationalError:
        return []
    trees, slices = {}, []
    for block, type_name, header, start_ns, end_ns, labels, samples, parts in rows:
        tree = trees.setdefault(block, Tree())
        if parts:
            tree.extend(Blob(decompress(parts)))
        blobs = Blob(decompress(labels)), Blob(decompress(samples))
        slices.append(read_slice(tree, type_name, Blob(header), start_ns, end_ns, *blobs))
    return slices
