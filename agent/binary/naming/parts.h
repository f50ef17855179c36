/*
 * The lines that have been read of one binary. Each child makes one part, which is cached under
 * its number, so that whoever runs the same bytes picks up where another left off.
 */
#pragma once
#include "binary/cache/cache.h"
#include "binary/lines/ranges.h"

#define MAX_PARTS 512

struct line_parts {
	struct cache_key key; /* Stands for the files that they were read from. */
	VEC(struct cached_index *) parts;
	struct range_set covered; /* No two touch, unless they are of different parts. */
	VEC(uint16_t) owners;	  /* The part of each covered range. */
};

struct cache_key line_parts_next_key(const struct line_parts *lines, const struct cache *cache);
/* Takes @part. */
void line_parts_add(struct line_parts *lines, struct cached_index *part);
/* The part that covers @place, or NULL. */
struct cached_index *line_parts_find(const struct line_parts *lines, uint32_t place);
struct line_parts line_parts_copy(const struct line_parts *lines);
void line_parts_drop(struct line_parts *lines);

/*
 * What to read next so that @functions are covered. The first part is just those. Later ones take
 * in their surroundings, so that a long run soon needs no child at all.
 */
void line_parts_plan(const struct line_parts *lines, const struct range_set *functions,
		     struct range_set *ret);
