/* The forms that a profile is shown or saved in. Each appends to @out. */
#pragma once
#include "profile/profile.h"

enum sort_order {
	SORT_FLAT,
	SORT_CUMULATIVE,
};

struct view_options {
	enum sort_order sort;
	uint64_t max_rows; /* Zero for all. */
};

/* A heading that says what the profile rests on, then view_table_rows(). */
void view_table(const struct profile *profile, const struct view_options *options,
		struct buffer *out);
/* Each function's own cost, and its cost with all that it calls. */
void view_table_rows(const struct profile *profile, const struct view_options *options,
		     struct buffer *out);

/* A line for each stack, from the process's name to the leaf, and its count. */
void view_folded(const struct profile *profile, const struct view_options *options,
		 struct buffer *out);

void view_pprof(const struct profile *profile, const struct view_options *options,
		struct buffer *out);
