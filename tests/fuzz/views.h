/* For the fuzzers of profile formats. */
#pragma once
#include "fuzz.h"
#include "profile/load.h"
#include "view/grouping.h"
#include "view/view.h"

static inline bool has_negative_value(const struct profile *profile)
{
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++)
		if (profile_values(profile, id)[profile->default_type] < 0)
			return true;
	return false;
}

/* Whatever decodes can be shown in every view, and compares as equal to itself. */
static inline void show_in_every_view(struct profile *profile)
{
	static const char *const groupings[] = { "function", "line", "file", "module", LABEL_COMM };
	const struct view_options options = {
		.by = groupings[profile_nr_samples(profile) % ARRAY_LEN(groupings)]
	};
	CLEANUP(profile_drop) struct profile *shown = group_frames(profile, options.by);
	CLEANUP(buffer_drop) struct buffer out = { 0 };
	CLEANUP(buffer_drop) struct buffer problem = { 0 };
	CLEANUP(profile_drop) struct profile *again = NULL;
	view_speedscope(shown, &options, &out);
	require(!speedscope_decode(out.data, out.len, &again, &problem) ||
		profile_total(shown, shown->default_type) > 1000000000 ||
		has_negative_value(shown));
	view_table(shown, &options, &out);
	view_folded(shown, &options, &out);
	view_json(shown, &options, &out);
	view_svg(shown, &options, &out);
	if (has_negative_value(shown))
		return;
	CLEANUP(diff_drop)
	struct diff *diff = diff_new(
		shown, shown, &(struct diff_options){ out.len % 2 ? DIFF_SHARE : DIFF_ABSOLUTE });
	VEC_EACH(row, &diff->rows)
		require(row->flat.low <= 0 && row->flat.high >= 0 &&
			!row->cumulative.is_significant);
	view_table_diff(diff, &options, &out);
	view_json_diff(diff, &options, &out);
	view_svg_diff(diff, &options, &out);
	view_pprof_diff(diff, &options, &out);
}
