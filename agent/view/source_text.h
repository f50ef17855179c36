/* A source file that a profile names. Both the name and the text come from outside. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vec.h"

struct source_text {
	struct buffer bytes;
	VEC(uint32_t) starts;
	uint32_t nr_lines;
};

/* Tries ever shorter endings of @path under @folder, unless that is NULL; then @path itself. */
bool source_text_load(const char *path, const char *folder, struct source_text *ret);
/* Fills @out with what fits of a line, fit for a terminal; empty past the end. Returns @out. */
char *source_text_line(const struct source_text *source, uint32_t number, char *out, size_t size);
void source_text_drop(struct source_text *source);
