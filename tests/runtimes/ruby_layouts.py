#!/usr/bin/python3
"""Writes one Ruby version's row of agent/runtime/ruby/layouts.inc, from that version's headers.

RUBY is an installed interpreter, for its public headers and its configuration. SOURCE is the
unpacked release of the same minor version, for the private ones. Ruby 3.1 and 3.2 need no SOURCE,
since they install their private headers for MJIT.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TABLE = ROOT / "agent/runtime/ruby/layouts.inc"
HEADING = "/* Rows of struct ruby_offsets. tests/runtimes/ruby_layouts.py writes them. */\n"
BODY = "struct rb_iseq_constant_body"
CONTEXT = "rb_execution_context_t"

# Our structure: Ruby's, and which of our members is which of its.
SAME_MEMBERS = {
    "ruby_context": (
        CONTEXT,
        "stack=vm_stack stack_words=vm_stack_size frame=cfp thread=thread_ptr",
    ),
    "ruby_frame": ("rb_control_frame_t", "pc=pc iseq=iseq environment=ep"),
    "ruby_object": ("struct RBasic", "flags=flags class=klass"),
    "ruby_string": ("struct RString", "len=STRING_LENGTH text=as.heap.ptr"),
    "ruby_array": ("struct RArray", "len=as.heap.len len=as.ary items=as.heap.ptr"),
    "ruby_method": ("rb_callable_method_entry_t", "class=defined_class definition=def"),
    "ruby_definition": (
        "rb_method_definition_t",
        "function=body.cfunc.func function=body.iseq.iseqptr name=original_id serial=method_serial",
    ),
    "ruby_iseq": ("rb_iseq_t", "body=body"),
    "ruby_body": (
        BODY,
        "type=type nr_words=iseq_size instructions=iseq_encoded path=location.pathobj "
        "base_label=location.base_label label=location.label places=location.first_lineno",
    ),
}

SAME_VALUES = {
    "RUBY_KIND_MASK": "VM_FRAME_MAGIC_MASK",
    **{
        f"RUBY_KIND_{kind}": f"VM_FRAME_MAGIC_{kind}"
        for kind in ("METHOD", "BLOCK", "CLASS", "TOP", "EVAL", "RESCUE", "DUMMY")
    },
    "RUBY_KIND_C_METHOD": "VM_FRAME_MAGIC_CFUNC",
    "RUBY_KIND_C_BLOCK": "VM_FRAME_MAGIC_IFUNC",
    "RUBY_IS_OUTERMOST_SCOPE": "VM_ENV_FLAG_LOCAL",
    "RUBY_ENTERS_LOOP": "VM_FRAME_FLAG_FINISH",
    "RUBY_IS_DEFINED_METHOD": "VM_FRAME_FLAG_BMETHOD",
    **{f"RUBY_TYPE_{name}": f"T_{name}" for name in ("MASK", "CLASS", "MODULE", "STRING", "ARRAY")},
    "RUBY_TYPE_INCLUDED": "T_ICLASS",
    "RUBY_INTERNAL_MASK": "IMEMO_MASK << FL_USHIFT | T_MASK",
    "RUBY_INTERNAL_VARIABLES": "imemo_svar << FL_USHIFT | T_IMEMO",
    "RUBY_INTERNAL_METHOD": "imemo_ment << FL_USHIFT | T_IMEMO",
    "RUBY_INTERNAL_ISEQ": "imemo_iseq << FL_USHIFT | T_IMEMO",
    "RUBY_STRING_IS_APART": "RSTRING_NOEMBED",
    "RUBY_ARRAY_IS_EMBEDDED": "RARRAY_EMBED_FLAG",
    "RUBY_ARRAY_LENGTH_SHIFT": "RARRAY_EMBED_LEN_SHIFT",
    "RUBY_DEFINITION_TYPE_MASK": "(1 << VM_METHOD_TYPE_MINIMUM_BITS) - 1",
    "RUBY_DEFINED_IN_RUBY": "VM_METHOD_TYPE_ISEQ",
    "RUBY_DEFINED_BY_BLOCK": "VM_METHOD_TYPE_BMETHOD",
    "offsetof(struct ruby_method, class)": "offsetof(struct vm_svar, cref_or_me)",
    "-2": "VM_ENV_DATA_INDEX_ME_CREF",
    "-1": "VM_ENV_DATA_INDEX_SPECVAL",
    "0": "VM_ENV_DATA_INDEX_FLAGS + offsetof(struct iseq_insn_info_entry, line_no)",
    "1": "sizeof(rb_control_frame_t) <= sizeof(struct ruby_frame)",
    "2": "VM_INSN_INFO_TABLE_IMPL",
    "4": "RUBY_ID_SCOPE_SHIFT",
}


def fields(version: tuple[int, int]) -> dict[str, str]:
    """The members of struct ruby_offsets, each with the C expression that gives it."""
    found = {
        "frame_size": "sizeof(rb_control_frame_t)",
        "frame_jit_return": "offsetof(rb_control_frame_t, jit_return)",
        "thread_context": "offsetof(rb_thread_t, ec)",
        "string_embedded": "offsetof(struct RString, as.embed.ary)",
        "array_length_mask": "RARRAY_EMBED_LEN_MASK",
        "singleton_flag": "FL_SINGLETON",
        "last_operator": "tLAST_OP_ID",
        "first_line_shift": f"sizeof((({BODY} *)0)->location.first_lineno) == sizeof(VALUE)",
        "lines": f"offsetof({BODY}, insns_info.body)",
        "nr_lines": f"offsetof({BODY}, insns_info.size)",
        "line_ranks": f"offsetof({BODY}, insns_info.succ_index_table)",
        "line_size": "sizeof(struct iseq_insn_info_entry)",
    }
    if version == (3, 1):
        found |= {
            "string_length_mask": "RSTRING_EMBED_LEN_MASK",
            "class_extension": "offsetof(struct RClass, ptr)",
            "class_table": "offsetof(rb_classext_t, iv_tbl)",
            "table_bound": "offsetof(st_table, entries_bound)",
            "table_entries": "offsetof(st_table, entries)",
        }
    elif version == (3, 2):
        found |= {
            "class_values": "sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr)",
            "shape_size": "sizeof(rb_shape_t)",
            "shape_name": "offsetof(rb_shape_t, edge_name)",
            "shape_count": "offsetof(rb_shape_t, next_iv_index)",
            "shape_parent": "offsetof(rb_shape_t, parent_id)",
        }
    return found


def probe_source(version: tuple[int, int], headers: list[str]) -> str:
    lines = [f'#include "{header}"' for header in [*headers, "bpf/runtimes/ruby_types.h"]]
    lines.append(f"#define STRING_LENGTH {'len' if version >= (3, 3) else 'as.heap.len'}")
    same = dict(SAME_VALUES)
    if version == (3, 1):
        same["RUBY_STRING_LENGTH_SHIFT"] = "RSTRING_EMBED_LEN_SHIFT"
    pairs = list(same.items())
    for ours, (theirs, members) in SAME_MEMBERS.items():
        for our, their in (pair.split("=") for pair in members.split()):
            pairs.append((f"offsetof(struct {ours}, {our})", f"offsetof({theirs}, {their})"))
    lines += [f'_Static_assert(({a}) == ({b}), "{a} is no longer {b}");' for a, b in pairs]
    values = ", ".join(fields(version).values())
    lines.append(f"const unsigned long wick_values[] = {{ {values} }};")
    return "\n".join(lines) + "\n"


def make_row(ruby: str, source: Path | None) -> tuple[tuple[int, int], str]:
    script = "puts RbConfig::CONFIG.values_at(*%w[MAJOR MINOR rubyhdrdir rubyarchhdrdir])"
    said = subprocess.check_output([ruby, "-e", script], text=True)
    major, minor, public, configured = said.splitlines()
    version = int(major), int(minor)
    folders = [str(ROOT), public, configured]
    if source:
        folders.append(str(source.resolve()))
        headers = ["vm_core.h", "iseq.h", "internal/class.h"]
    else:
        headers = [str(path) for path in Path(configured).glob("rb_mjit_min_header-*.h")]
        if not headers:
            sys.exit(f"Ruby {major}.{minor} does not install its private headers: give SOURCE")
    with tempfile.TemporaryDirectory() as folder:
        probe, values = Path(folder, "probe.o"), Path(folder, "values")
        command = ["cc", "-w", "-O1", "-fdata-sections", "-c", "-xc", "-", "-o", str(probe)]
        command += [f"-I{each}" for each in folders]
        subprocess.run(command, input=probe_source(version, headers), text=True, check=True)
        section = ["-O", "binary", "-j", ".rodata.wick_values"]
        subprocess.run(["objcopy", *section, probe, values], check=True)
        numbers = memoryview(values.read_bytes()).cast("Q")
    members = [("major", version[0]), ("minor", version[1]), *zip(fields(version), numbers)]
    text = "".join(
        f"\t.{name} = {number if number < 1024 else hex(number)},\n" for name, number in members
    )
    return version, f"{{\n{text}}},\n"


def rows_in(text: str) -> dict[tuple[int, int], str]:
    found = re.finditer(r"{\n\t\.major = (\d+),\n\t\.minor = (\d+),\n[^}]*},\n", text)
    return {(int(row[1]), int(row[2])): row[0] for row in found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ruby", metavar="RUBY")
    parser.add_argument("source", metavar="SOURCE", nargs="?", type=Path)
    parser.add_argument("--check", action="store_true", help="only compare with the table")
    arguments = parser.parse_args()
    try:
        version, row = make_row(arguments.ruby, arguments.source)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"ruby_layouts.py: {error}")
    rows = rows_in(TABLE.read_text())
    if not arguments.check:
        rows[version] = row
        TABLE.write_text(HEADING + "".join(rows[each] for each in sorted(rows)))
    elif rows.get(version) != row:
        sys.exit(f"The table does not have this row:\n{row}")


if __name__ == "__main__":
    main()
