/* Names a JavaScript function from its SharedFunctionInfo. */
#pragma once
#include "runtime/v8/lines.h"

/* Whether @shared is a function, and the one that the walker gave that fingerprint. */
bool v8_function_is(const struct v8_heap *heap, uint64_t shared, uint32_t fingerprint);

/* As names_append(). Where @character is not known, the line is the function's first. */
bool v8_function_describe(const struct v8_heap *heap, struct v8_lines *lines, uint64_t shared,
			  int64_t character, struct buffer *out);
