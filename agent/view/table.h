/* What the tables share, as text, as JSON and on a screen. */
#pragma once
#include "view/view.h"

/* The costliest first. */
struct cost_table sorted_costs(const struct profile *profile, const char *label,
			       enum sort_order order);
size_t rows_shown(const struct view_options *options, size_t nr_rows);
/* Ends a line with a name, fit for a terminal. */
void append_row_name(const char *name, bool is_kernel, struct buffer *out);

struct changed_rows {
	const struct diff_row **items;
	size_t len, cap;
	size_t nr_hidden;
};

/* The largest significant changes of flat or cumulative cost: the rises, then the falls. */
struct changed_rows changed_rows_of(const struct diff *diff, const struct view_options *options,
				    enum sort_order cost);

static inline const struct change *change_of(const struct diff_row *row, enum sort_order cost)
{
	return cost == SORT_FLAT ? &row->flat : &row->cumulative;
}
