/* The forms that a profile is shown or saved in. Each appends to @out. */
#pragma once
#include <regex.h>

#include "profile/profile.h"

enum sort_order {
	SORT_FLAT,
	SORT_CUMULATIVE,
};

struct view_options {
	enum sort_order sort;
	uint64_t max_rows;   /* Zero for all. */
	const regex_t *list; /* If set, the table is view_listing(). */
	const char *source_dir;
};

/* A heading that says what the profile rests on, then view_table_rows(). */
void view_table(const struct profile *profile, const struct view_options *options,
		struct buffer *out);
/* Each function's own cost, and its cost with all that it calls. */
void view_table_rows(const struct profile *profile, const struct view_options *options,
		     struct buffer *out);

/* The source lines of the functions that match `list`, with their cost. */
void view_listing(const struct profile *profile, const struct view_options *options,
		  struct buffer *out);
bool view_listing_has_match(const struct profile *profile, const regex_t *pattern);

/* A line for each stack, from the process's name to the leaf, and its count. */
void view_folded(const struct profile *profile, const struct view_options *options,
		 struct buffer *out);

void view_pprof(const struct profile *profile, const struct view_options *options,
		struct buffer *out);
