/* Reads the objects of a live V8 heap. Pointers are tagged, and any of them may be out of date. */
#pragma once
#include "base/buffer.h"
#include "bpf/runtimes/v8_layout.h"
#include "runtime/memory.h"

#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_ITEMS 16
#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3

/* What only the agent needs to know of a build. */
struct v8_build {
	struct v8_layout layout;
	uint16_t shared_type, scope_type, script_type, debug_info_type, code_type, bytecode_type;
	uint16_t bytes_type, trusted_bytes_type, oddball_type;
	uint8_t shared_name, code_positions, bytecode_positions;
	uint8_t deopt_literals, deopt_inlinings;
	uint16_t tracer_last_end; /* Where a GCTracer has the end of the last full collection. */
	bool scope_starts_with_place, has_known_translations, counts_microseconds;
	/* By the scale of its operands, the size of each instruction; all zeros if not known. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][V8_MAX_BYTECODES];
};

struct v8_heap {
	const struct v8_build *build;
	struct target_memory *memory;
};

/* Zero if there is no such object. */
uint64_t v8_heap_field(const struct v8_heap *heap, uint64_t object, size_t offset);
/* -1 if there is no such object. */
int v8_heap_type(const struct v8_heap *heap, uint64_t object);
/* A field that holds a small integer; -1 if it does not. */
int64_t v8_heap_integer(const struct v8_heap *heap, uint64_t object, size_t offset);
/* An item of an array, as a strong pointer even if the array holds it weakly. */
uint64_t v8_heap_item(const struct v8_heap *heap, uint64_t array, uint64_t index);
/* Appends the content of a byte array or a bytecode array. */
bool v8_heap_bytes(const struct v8_heap *heap, uint64_t array, struct buffer *out);
/* The same for the array at a field of @owner, which must not move while it is being read. */
bool v8_heap_table(const struct v8_heap *heap, uint64_t owner, size_t offset, struct buffer *out);

static inline size_t v8_item_offset(size_t index)
{
	return V8_ARRAY_ITEMS + 8 * index;
}

/* In UTF-16 units; -1 for anything but a string. */
int64_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
		    uint16_t *out);
/* Appends the start of it as UTF-8. */
bool v8_string_append(const struct v8_heap *heap, uint64_t string, struct buffer *out);
