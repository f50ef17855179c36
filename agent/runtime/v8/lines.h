/*
 * Turns places in scripts into lines. V8 counts lines only when it needs them, so this reads the
 * source, and keeps no more of it than a count for each stretch.
 */
#pragma once
#include "base/vec.h"
#include "runtime/v8/heap.h"

#define V8_COUNTED_SCRIPTS 16

struct v8_counted_script {
	uint64_t script, id_word, last_use;
	VEC(uint32_t) lines_before; /* For each stretch that has been reached. */
};

/* All zeros is empty. */
struct v8_lines {
	struct v8_counted_script scripts[V8_COUNTED_SCRIPTS];
	uint64_t nr_uses;
};

void v8_lines_drop(struct v8_lines *lines);

/* From 1; zero if it is not known. */
uint32_t v8_line_of(struct v8_lines *lines, const struct v8_heap *heap, uint64_t script,
		    int64_t character);
