/* Who calls a function, and what it calls. */
#pragma once
#include "view/view.h"

/* Each row's cumulative cost is what passes between it and the function. The costliest first. */
struct neighbours {
	VEC(struct cost_row) callers, callees;
};

/* The functions that match `calls`, sorted and cut as a table is, each with its neighbours. */
struct call_table {
	struct cost_table functions;
	struct neighbours *neighbours;
	size_t nr_hidden;
};

struct call_table call_table_of(const struct profile *profile, const struct view_options *options);
/* For one function, which need not be in @profile. */
struct call_table call_table_around(const struct profile *profile, const char *name,
				    bool is_kernel);
void call_table_drop(struct call_table *table);
