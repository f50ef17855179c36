#include "binary/naming/parts.h"

#include "base/cleanup.h"

/* Each part costs a child, which may have to inflate all of the DWARF again, so few are better. */
#define LARGEST_BLOCK MIB
#define MAX_WIDENED_SIZE (4 * MIB) /* Of the code in one part; the child's memory follows it. */
#define MAX_RANGES (1 << 20)

struct cache_key line_parts_next_key(const struct line_parts *lines, const struct cache *cache)
{
	return cache_derive(cache, lines->key, "part", &lines->parts.len, sizeof(lines->parts.len));
}

void line_parts_add(struct line_parts *lines, struct cached_index *part)
{
	/* Agents that share a cache may have read some code twice. The earlier part keeps it. */
	CLEANUP(vec_drop) struct range_set claimed = { 0 };
	CLEANUP(vec_drop) struct range_set fresh = { 0 };
	size_t room = MAX_RANGES - MIN(lines->covered.ranges.len, MAX_RANGES);
	for (size_t i = 0; i < MIN(index_count(&part->index, SECTION_COVERED), room); i++) {
		const struct code_range *range = index_item(&part->index, SECTION_COVERED, i);
		range_set_add(&claimed, range->start, range->end);
	}
	range_set_settle(&claimed);
	VEC_EACH(range, &claimed.ranges)
		range_set_add_missing(&fresh, &lines->covered, *range);

	size_t old = lines->covered.ranges.len, total = old + fresh.ranges.len;
	vec_reserve(&lines->covered.ranges, total);
	vec_reserve(&lines->owners, total);
	lines->covered.ranges.len = lines->owners.len = total;
	struct code_range *ranges = lines->covered.ranges.items;
	for (size_t left = fresh.ranges.len; left;) {
		size_t at = old + left - 1;
		bool takes_old = old && ranges[old - 1].start > fresh.ranges.items[left - 1].start;
		lines->owners.items[at] =
			takes_old ? lines->owners.items[old - 1] : lines->parts.len;
		ranges[at] = takes_old ? ranges[--old] : fresh.ranges.items[--left];
	}
	vec_push(&lines->parts, part);
}

struct cached_index *line_parts_find(const struct line_parts *lines, uint32_t place)
{
	size_t at = range_set_from(&lines->covered, place);
	if (at == lines->covered.ranges.len || lines->covered.ranges.items[at].start > place)
		return NULL;
	return lines->parts.items[lines->owners.items[at]];
}

struct line_parts line_parts_copy(const struct line_parts *lines)
{
	struct line_parts copy = { lines->key };
	VEC_EACH(part, &lines->parts)
		vec_push(&copy.parts, cached_index_share(*part));
	for (size_t i = 0; i < lines->owners.len; i++) {
		vec_push(&copy.covered.ranges, lines->covered.ranges.items[i]);
		vec_push(&copy.owners, lines->owners.items[i]);
	}
	return copy;
}

void line_parts_drop(struct line_parts *lines)
{
	VEC_EACH(part, &lines->parts)
		cached_index_release(*part);
	vec_free(&lines->parts);
	vec_free(&lines->covered.ranges);
	vec_free(&lines->owners);
}

static void plan_blocks(const struct line_parts *lines, const struct range_set *functions,
			uint64_t block, struct range_set *ret)
{
	CLEANUP(vec_drop) struct range_set blocks = { 0 };
	VEC_EACH(range, &functions->ranges)
		range_set_add(&blocks, range->start - range->start % block,
			      MIN(roundup(range->end, block), UINT32_MAX));
	range_set_settle(&blocks);
	ret->ranges.len = 0;
	VEC_EACH(range, &blocks.ranges)
		range_set_add_missing(ret, &lines->covered, *range);
}

void line_parts_plan(const struct line_parts *lines, const struct range_set *functions,
		     struct range_set *ret)
{
	for (uint64_t block = lines->parts.len ? LARGEST_BLOCK : 1;; block = MAX(block / 4, 1)) {
		plan_blocks(lines, functions, block, ret);
		if (block == 1 || range_set_size(ret) <= MAX_WIDENED_SIZE)
			return;
	}
}
