/* What differs between CPython's versions. tests/runtimes/python_layouts.py writes the table. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "bpf/runtimes/python_layout.h"

/* For finding a qualified name where a code object has none. */
struct python_object_offsets {
	uint16_t code_constants, tuple_items;
	uint16_t function_code, function_name, function_closure;
	uint16_t dict_keys, dict_values;
	uint16_t type_dict, type_flags;
};

struct python_version {
	uint8_t minor;
	bool free_threaded;
	uint16_t type_name, type_size; /* Offsets in a type object. */
	uint16_t code_size;	       /* What PyCode_Type gives as its size, in a usual build. */
	struct python_layout layout;
	struct python_offsets debug; /* Where _Py_DebugOffsets has each offset, if it does. */
	struct python_object_offsets objects;
};

/* Ends with a row of zeros. */
extern const struct python_version python_versions[];
