/* Finds the inlined functions in Maglev's code that has no source positions. */
#pragma once
#include "binary/library.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/translations.h"

/* In deoptimisation data, counted from the inlined calls: where the code's exits start. */
#define V8_DEOPT_FIRST_EXIT 1

struct v8_optimized_code {
	uint64_t object, deopt_data, outermost;
	uint32_t offset;
};

/* The frames that surely hold the code's offset, the outermost first. Returns how many, or 0. */
size_t v8_maglev_frames(const struct v8_heap *heap, const struct v8_optimized_code *code,
			struct v8_virtual_frame out[MAX_INLINE_DEPTH]);
