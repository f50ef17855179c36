/* The forms that a profile is shown or saved in. Each appends to @out. */
#pragma once
#include <regex.h>

#include "profile/diff.h"

enum sort_order {
	SORT_FLAT,
	SORT_CUMULATIVE,
};

struct view_options {
	enum sort_order sort;
	uint64_t max_rows;    /* Zero for all. */
	const regex_t *list;  /* If set, the table is view_listing(). */
	const regex_t *calls; /* If set, it is view_calls(). */
	const char *source_dir;
	const char *by;		/* What group_frames() made the profile with, or NULL. */
	bool type_is_chosen;	/* The default type was asked for by name. */
	const char *sources[2]; /* Where the profile is from, or those before and after; or NULL. */
	const struct diff *diff; /* If set, outputs show this comparison. */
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
/* The callers and callees of the functions that match `calls`. */
void view_calls(const struct profile *profile, const struct view_options *options,
		struct buffer *out);
/* The changes that are significant. */
void view_table_diff(const struct diff *diff, const struct view_options *options,
		     struct buffer *out);

/* A line for each stack, from the process's name to the leaf, and its count. */
void view_folded(const struct profile *profile, const struct view_options *options,
		 struct buffer *out);
/* The same with two counts, before and after. */
void view_folded_diff(const struct diff *diff, const struct view_options *options,
		      struct buffer *out);

/* After less before, marked as `go tool pprof -diff_base` marks it. */
void view_pprof_diff(const struct diff *diff, const struct view_options *options,
		     struct buffer *out);
void view_pprof(const struct profile *profile, const struct view_options *options,
		struct buffer *out);

/* The table, the callers and callees, or the changes, for programs to read. */
void view_json(const struct profile *profile, const struct view_options *options,
	       struct buffer *out);
void view_json_diff(const struct diff *diff, const struct view_options *options,
		    struct buffer *out);

/* A flame graph; for a comparison one of each side, coloured by what changed. */
void view_svg(const struct profile *profile, const struct view_options *options,
	      struct buffer *out);
void view_svg_diff(const struct diff *diff, const struct view_options *options, struct buffer *out);

/* For speedscope.app; a comparison is a file of two profiles. */
void view_speedscope(const struct profile *profile, const struct view_options *options,
		     struct buffer *out);
void view_speedscope_diff(const struct diff *diff, const struct view_options *options,
			  struct buffer *out);

/* The viewer of the agent's page, in one file that needs nothing else. */
void view_html(const struct profile *profile, const struct view_options *options,
	       struct buffer *out);
void view_html_diff(const struct diff *diff, const struct view_options *options,
		    struct buffer *out);
