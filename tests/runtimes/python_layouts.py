"""Writes agent/runtime/python/versions.c from the headers of each version in versions.py.

Run it from the project's root: python3 -m tests.runtimes.python_layouts && make format
"""

import re
import subprocess
import tempfile
from pathlib import Path

from .installed import install
from .versions import VERSIONS

TABLE = Path("agent/runtime/python/versions.c")

PRELUDE = """
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#endif
static inline int kind_shift(void)
{
    PyASCIIObject string = { .state.kind = 1 };
    unsigned bits;
    memcpy(&bits, &string.state, sizeof(bits));
    return __builtin_ctz(bits);
}
"""


def at(type_name: str, field: str) -> str:
    return f"offsetof({type_name}, {field})"


def offsets(minor: int, free_threaded: bool) -> dict[str, str]:
    frame = "_PyInterpreterFrame" if minor >= 11 else "PyFrameObject"
    fields = {
        "runtime_interpreters": at("_PyRuntimeState", "interpreters.head"),
        "interpreter_next": at("PyInterpreterState", "next"),
        "interpreter_threads": at(
            "PyInterpreterState", "threads.head" if minor >= 11 else "tstate_head"
        ),
        "thread_next": at("PyThreadState", "next"),
        "thread_interpreter": at("PyThreadState", "interp"),
        "thread_id": at("PyThreadState", "thread_id"),
        "frame_previous": at(frame, "previous" if minor >= 11 else "f_back"),
        "frame_code": at(frame, "f_executable" if minor >= 13 else "f_code"),
        "code_name": at("PyCodeObject", "co_qualname" if minor >= 11 else "co_name"),
        "code_file": at("PyCodeObject", "co_filename"),
        "code_lines": at("PyCodeObject", "co_linetable" if minor >= 10 else "co_lnotab"),
        "code_first_line": at("PyCodeObject", "co_firstlineno"),
        "ascii_data": "sizeof(PyASCIIObject)",
        "unicode_data": "sizeof(PyCompactUnicodeObject)",
        "string_length": at("PyASCIIObject", "length"),
        "string_state": at("PyASCIIObject", "state"),
        "bytes_data": at("PyBytesObject", "ob_sval"),
        "object_size": at("PyVarObject", "ob_size"),
        "object_type": at("PyObject", "ob_type"),
    }
    if minor <= 10:
        fields["thread_frame"] = at("PyThreadState", "frame")
        fields["frame_instruction"] = at(frame, "f_lasti")
        fields["frame_globals"] = at(frame, "f_globals")
        return fields
    fields["code_bytecode"] = at("PyCodeObject", "co_code_adaptive")
    fields["frame_entry"] = at(frame, "is_entry" if minor == 11 else "owner")
    fields["frame_instruction"] = at(frame, "instr_ptr" if minor >= 13 else "prev_instr")
    if minor >= 13:
        fields["thread_frame"] = at("PyThreadState", "current_frame")
    else:
        fields["thread_cframe"] = at("PyThreadState", "cframe")
        fields["cframe_frame"] = at("_PyCFrame", "current_frame")
        fields["cframe_previous"] = at("_PyCFrame", "previous")
    if minor >= 15:
        fields["thread_base_frame"] = at("PyThreadState", "base_frame")
    if free_threaded and minor >= 14:
        fields["frame_bytecode_copy"] = at(frame, "tlbc_index")
        fields["code_bytecode_copies"] = at("PyCodeObject", "co_tlbc")
    return fields


DEBUG_FIELDS = {
    "runtime_interpreters": "runtime_state.interpreters_head",
    "interpreter_next": "interpreter_state.next",
    "interpreter_threads": "interpreter_state.threads_head",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "thread_base_frame": "thread_state.base_frame",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_instruction": "interpreter_frame.instr_ptr",
    "frame_entry": "interpreter_frame.owner",
    "frame_bytecode_copy": "interpreter_frame.tlbc_index",
    "code_name": "code_object.qualname",
    "code_file": "code_object.filename",
    "code_lines": "code_object.linetable",
    "code_first_line": "code_object.firstlineno",
    "code_bytecode": "code_object.co_code_adaptive",
    "code_bytecode_copies": "code_object.co_tlbc",
    "ascii_data": "unicode_object.asciiobject_size",
    "string_length": "unicode_object.length",
    "string_state": "unicode_object.state",
    "bytes_data": "bytes_object.ob_sval",
    "object_size": "bytes_object.ob_size",
    "object_type": "pyobject.ob_type",
}

OBJECT_FIELDS = {
    "code_constants": at("PyCodeObject", "co_consts"),
    "tuple_items": at("PyTupleObject", "ob_item"),
    "function_code": at("PyFunctionObject", "func_code"),
    "function_name": at("PyFunctionObject", "func_qualname"),
    "function_closure": at("PyFunctionObject", "func_closure"),
    "dict_keys": at("PyDictObject", "ma_keys"),
    "dict_values": at("PyDictObject", "ma_values"),
    "type_dict": at("PyTypeObject", "tp_dict"),
    "type_flags": at("PyTypeObject", "tp_flags"),
}


def measure(flags: list[str], expressions: list[str]) -> list[str]:
    prints = "".join(f'printf("%ld\\n", (long)({each}));' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/measure"
        subprocess.run(
            ["cc", "-O2", "-x", "c", *flags, "-o", program, "-"],
            input=f"{PRELUDE}\nint main(void) {{ {prints} }}",
            text=True,
            check=True,
        )
        return subprocess.check_output([program], text=True).split()


def row(prefix: Path, minor: int, free_threaded: bool) -> str:
    include = prefix / f"include/python3.{minor}"
    flags = [f"-I{include}", f"-I{include}/internal", *["-DPy_GIL_DISABLED"] * free_threaded]

    def members(fields: dict[str, str]) -> str:
        values = measure(flags, list(fields.values()))
        return ", ".join(f".{name} = {value}" for name, value in zip(fields, values, strict=True))

    fields = offsets(minor, free_threaded)
    whole = {
        "type_name": at("PyTypeObject", "tp_name"),
        "type_size": at("PyTypeObject", "tp_basicsize"),
        "code_size": fields.get("code_bytecode", "sizeof(PyCodeObject)"),
    }
    details = {"kind_shift": "kind_shift()", "instruction_shift": str(int(minor == 10))}
    style = "FRAME_PER_CALL" if minor <= 10 else "ENTRY_FLAGS" if minor == 11 else "ENTRY_FRAMES"
    if minor >= 12:
        details["entry_owner"] = f"FRAME_OWNED_BY_{'INTERPRETER' if minor >= 14 else 'CSTACK'}"
    parts = [
        f".minor = {minor}, .free_threaded = {str(free_threaded).lower()}",
        members(whole),
        f".layout = {{ .at = {{ {members(fields)} }}, .frame_style = PYTHON_{style}, "
        f"{members(details)} }}",
    ]
    if minor >= 13:
        debug = {n: at("_Py_DebugOffsets", f) for n, f in DEBUG_FIELDS.items() if n in fields}
        parts.append(f".debug = {{ {members(debug)} }}")
    if minor <= 10:
        parts.append(f".objects = {{ {members(OBJECT_FIELDS)} }}")
    return f"{{ {', '.join(parts)} }},\n"


def main() -> None:
    rows = []
    for version in VERSIONS:
        if found := re.fullmatch(r"python-3\.(\d+)", version.name):
            prefix, minor = install(version).prefix, int(found[1])
            rows += [row(prefix, minor, free) for free in (False, True) if minor >= 13 or not free]
    TABLE.write_text(
        "/* From CPython's headers, by tests/runtimes/python_layouts.py. */\n"
        '#include "runtime/python/versions.h"\n\n'
        f"const struct python_version python_versions[] = {{\n{''.join(rows)}{{ 0 }},\n}};\n"
    )


if __name__ == "__main__":
    main()
