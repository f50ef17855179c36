/* Sets of code, as ranges that ascend and are apart. */
#pragma once
#include <stdbool.h>

#include "base/vec.h"
#include "binary/index/format.h"

struct range_set {
	VEC(struct code_range) ranges;
};

/* Ranges may be added in any order, but range_set_settle() must come before any other use. */
void range_set_add(struct range_set *set, uint32_t start, uint32_t end);
void range_set_settle(struct range_set *set);

/* The number of the first range that ends after @place. */
size_t range_set_from(const struct range_set *set, uint32_t place);
bool range_set_overlaps(const struct range_set *set, struct code_range range);
uint64_t range_set_size(const struct range_set *set);

/* Both add to @out: the part of @range that is in @set, or that is not. */
void range_set_add_common(struct range_set *out, const struct range_set *set,
			  struct code_range range);
void range_set_add_missing(struct range_set *out, const struct range_set *set,
			   struct code_range range);
