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

/* The nearest places on each side of an offset that have a deoptimisation point; -1 for none. */
struct v8_bracket {
	int64_t before, after;		   /* Offsets in the code, */
	int64_t point_before, point_after; /* and their points. */
};

/* Of the calls. One that returns just past @offset is on both sides. */
struct v8_bracket v8_safepoints_around(struct cursor table, uint32_t offset);

/* The frames of the translation at @start, the outermost first. Returns how many, or 0. */
size_t v8_translation_frames(struct cursor translations, uint64_t start,
			     struct v8_virtual_frame *out, size_t room);
