/*
 * A layer gives a rule to every offset of a file. Each source of rules fills a layer of its own, in
 * ascending order; the layers are then laid over one another and cut into chunks.
 */
#pragma once
#include <stdbool.h>

#include "base/hashmap.h"
#include "binary/unwind/image.h"
#include "binary/unwind/table.h"

/* What the sources of one file share. */
struct builder {
	struct image image;
	struct unwind_table *table;
	bool wants_rules, is_arm64;
	VEC(struct unwind_rule) rules; /* All distinct. The first is RULE_NONE. */
	struct hashmap rule_numbers;
	/* File offsets that the sources of rules leave for stubs.c. */
	VEC(uint32_t) entered_by_return;
	VEC(uint32_t) possible_trampolines;
	uint32_t first_function; /* What the entry stub hands over to, or zero. */
};

/* False if @elf cannot be read; builder_drop() is due either way. */
bool builder_init(struct builder *builder, Elf *elf, struct unwind_table *table);
void builder_drop(struct builder *builder);
void builder_note_problem(struct builder *builder, const char *problem);

struct layer_row {
	uint32_t offset, rule;
};

/* Each row holds up to the next. Before the first, and from the last, there is no rule. */
struct layer {
	VEC(struct layer_row) rows;
};

void layer_drop(struct layer *layer);
/* Any part of the range that lies before the end of the last rule is ignored. */
void layer_append(struct builder *builder, struct layer *layer, uint32_t start, uint32_t end,
		  const struct unwind_rule *rule);
struct unwind_rule layer_find(const struct builder *builder, const struct layer *layer,
			      uint32_t offset);
/* Whether @offset has no rule, and how far the same is true of what follows. */
bool layer_find_run(const struct layer *layer, uint32_t offset, uint32_t *ret_end);
/* Gives @top the rules of @bottom wherever it has none, and empties @bottom. */
void layer_fill_from(struct layer *top, struct layer *bottom);
/* The reverse: the rules of @top replace those of @bottom. Empties @top. */
void layer_cover_with(struct layer *bottom, struct layer *top);
void layer_write_chunks(struct builder *builder, const struct layer *layer);

/* For sorting offsets, and whatever starts with one. */
int compare_offsets(const void *a, const void *b);

/* @distance must be a multiple of 8 that fits; the value is lost otherwise. */
static inline int16_t saved_value(enum saved_how how, int64_t distance)
{
	if (distance % 8 || distance < INT16_MIN || distance > INT16_MAX)
		return SAVED_LOST;
	return (int16_t)(distance + how);
}
