/* Names the walker's frames. Each looks before and after reading that its object is the same one.
 */
#pragma once
#include "bpf/unwind/state.h"
#include "runtime/v8/lines.h"

/* Both do as a runtime's describe(). */
bool v8_describe_unoptimized(const struct v8_heap *heap, struct v8_lines *lines, uint64_t shared,
			     struct frame frame, struct buffer *out);
bool v8_describe_optimized(const struct v8_heap *heap, struct v8_lines *lines, uint64_t code,
			   struct frame frame, struct buffer *out);
