/* What the files of this folder share. */
#pragma once
#include "runtime/python/versions.h"
#include "runtime/runtime.h"

struct python_state {
	const struct python_version *version;
	struct intern searched;	    /* The code objects whose qualified name has been looked for, */
	VEC(uint32_t) name_offsets; /* and where in `names` the result is. */
	struct buffer names;
};

/* Reads the objects of one process. */
struct python_reader {
	struct target_memory *memory;
	const struct python_layout *layout;
	struct python_state *state;
	uint64_t seed;
};

/* The line of the instruction at byte @offset; 0 if it has none. */
uint32_t python_line_at(unsigned minor, struct cursor table, uint32_t first_line, uint32_t offset);

/* The string object with the qualified name of @code, a function under @globals; or 0. */
uint64_t python_find_qualified_name(const struct python_reader *reader, uint64_t code,
				    uint64_t globals);

bool python_describe(const struct attachment *attachment, struct target_memory *memory,
		     struct frame frame, struct buffer *out);
