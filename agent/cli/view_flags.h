/* The flags that `report`, `diff` and `query` share, and the way from a profile to its outputs. */
#pragma once
#include "cli/outputs.h"
#include "labels/selector.h"

struct view_settings {
	const char *profile_type, *sample_type; /* Or NULL. */
	struct selector *match, *compare, *against;
	regex_t *focus, *ignore;
	struct view_options options;
	struct diff_options diff;
	bool measure_is_chosen;
	bool takes_any_type;		/* The command checks `profile_type` itself. */
	const struct folded_unit *unit; /* For commands that read files; NULL if not given. */
	struct output_settings output;
	struct outputs outputs;
};

#define VIEW_SETTINGS_DEFAULT ((struct view_settings){ .options.max_rows = 30 })

extern const struct flag selection_flags[], view_flags[], comparison_flags[];
extern const struct flag input_flags[]; /* Only for commands that read files. */

/* Rows of a command's flag groups. */
#define VIEW_FLAG_GROUPS(settings)                                                  \
	{ "Samples", selection_flags, settings }, { "View", view_flags, settings }, \
		{ "Comparison", comparison_flags, settings },                       \
	{                                                                           \
		"Output", output_flags, &(settings)->output                         \
	}

void view_settings_drop(struct view_settings *settings);

/* These three log their failure and return an exit status. This one comes before any work. */
int view_open(struct view_settings *settings);
/* Filters, groups, compares if asked to, and writes. @source names the profile in messages. */
int view_show(struct view_settings *settings, struct profile *profile, const char *source);
/*
 * The same for two profiles, before and after, which may be one. Unless it is NULL, @judge is given
 * the functions' shares once the outputs are written, and its result is returned.
 */
int view_show_diff(struct view_settings *settings, struct profile *profiles[2],
		   const char *sources[2], int (*judge)(void *context, const struct diff *shares),
		   void *context);

int flag_set_sort(const struct flag *flag, const char *text, void *field); /* enum sort_order */
