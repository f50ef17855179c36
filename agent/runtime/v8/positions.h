/* V8's tables from a place in code to a place in a script. They may hold any bytes at all. */
#pragma once
#include "runtime/v8/heap.h"

#define V8_NOWHERE (-1)

struct v8_position {
	int32_t character; /* In the script; or V8_NOWHERE. */
	int32_t inlining;  /* Which inlined call it is within; or V8_NOWHERE. */
};

/* An inlined call: where it stands, and its function among the literals or V8_NOWHERE for itself.
 */
struct v8_inlining {
	struct v8_position call;
	int32_t function;
};

/* From a table of source positions, for an offset in bytecode or in optimised code. */
struct v8_position v8_position_at(struct cursor table, uint32_t offset);

bool v8_inlining_at(struct cursor inlinings, int32_t index, struct v8_inlining *ret);

/* The offset in @bytecode that baseline code runs at @offset, or V8_NOWHERE. */
int64_t v8_baseline_to_bytecode(const struct v8_build *build, struct cursor table,
				struct cursor bytecode, uint32_t offset);
