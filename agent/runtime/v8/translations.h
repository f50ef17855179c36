/*
 * What V8 13 keeps to rebuild the interpreter's frames when it gives up optimised code. Its Maglev
 * compiler may record no source positions, and then only this tells what a call was inlined into.
 */
#pragma once
#include "base/cursor.h"

#define V8_SAFEPOINTS_HEADER_SIZE 16

/* An interpreter's frame: its function among the literals, and its place in the bytecode. */
struct v8_virtual_frame {
	int32_t function, offset;
};

/* Of a table of Maglev's safepoints, given its header. */
uint64_t v8_safepoints_size(struct cursor header);

/* The number of the deoptimisation point for a call that returns to @offset, or -1. */
int64_t v8_safepoints_find(struct cursor table, uint32_t offset);

/* The frames of the translation at @start, the outermost first. Returns how many, or 0. */
size_t v8_translation_frames(struct cursor translations, uint64_t start,
			     struct v8_virtual_frame *out, size_t room);
