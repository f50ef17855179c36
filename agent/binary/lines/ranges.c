#include "binary/lines/ranges.h"

void range_set_add(struct range_set *set, uint32_t start, uint32_t end)
{
	if (start < end)
		vec_push(&set->ranges, { start, end });
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
		       ((const struct code_range *)b)->start);
}

void range_set_settle(struct range_set *set)
{
	vec_sort(&set->ranges, compare_starts);
	size_t len = 0;
	VEC_EACH(range, &set->ranges) {
		struct code_range *last = len ? &set->ranges.items[len - 1] : NULL;
		if (last && range->start <= last->end)
			last->end = MAX(last->end, range->end);
		else
			set->ranges.items[len++] = *range;
	}
	set->ranges.len = len;
}

size_t range_set_from(const struct range_set *set, uint32_t place)
{
	size_t low = 0, high = set->ranges.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->ranges.items[middle].end <= place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool range_set_overlaps(const struct range_set *set, struct code_range range)
{
	size_t at = range_set_from(set, range.start);
	return range.start < range.end && at < set->ranges.len &&
	       set->ranges.items[at].start < range.end;
}

uint64_t range_set_size(const struct range_set *set)
{
	uint64_t size = 0;
	VEC_EACH(range, &set->ranges)
		size += range->end - range->start;
	return size;
}

void range_set_add_common(struct range_set *out, const struct range_set *set,
			  struct code_range range)
{
	const struct code_range *ranges = set->ranges.items;
	for (size_t at = range_set_from(set, range.start);
	     at < set->ranges.len && ranges[at].start < range.end; at++)
		range_set_add(out, MAX(range.start, ranges[at].start),
			      MIN(range.end, ranges[at].end));
}

void range_set_add_missing(struct range_set *out, const struct range_set *set,
			   struct code_range range)
{
	const struct code_range *ranges = set->ranges.items;
	for (size_t at = range_set_from(set, range.start);
	     at < set->ranges.len && ranges[at].start < range.end; at++) {
		range_set_add(out, range.start, ranges[at].start);
		range.start = ranges[at].end;
	}
	range_set_add(out, range.start, range.end);
}
