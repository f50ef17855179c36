/* What each function, or each value of a label, costs in a profile's default type. */
#pragma once
#include "profile/noise.h"

struct cost_row {
	const char *name; /* Borrowed from the profile. */
	bool is_kernel;
	struct mass flat, cumulative;
};

struct cost_table {
	VEC(struct cost_row) rows; /* By name, the kernel's second. */
	struct mass total;
};

#define NO_LABEL_VALUE "(none)"

/* With a @label, each row is one of its values, and flat is the same as cumulative. */
struct cost_table cost_table_of(const struct profile *profile, const char *label);
/* The order of `rows`. */
int cost_row_compare(const void *left, const void *right);
void cost_table_drop(struct cost_table *table);
