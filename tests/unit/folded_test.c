#include "base/cleanup.h"
#include "check.h"
#include "profile/periods.h"
#include "view/view.h"

#define TICK (1000000000 / 19)

/* Seven samples of one function at 19 Hz, then ten of another. */
static const struct range_case {
	const char *name;
	int64_t later_period;
	const char *folded;
} ranges[] = {
	{ "one rate", TICK, "early 7\nlate 10\n" },
	{ "a rate that was halved twice", 4 * (int64_t)TICK, "early 7\nlate 40\n" },
	{ "rates with no common period", 1000000000 / 99, "early 7\nlate 10\n" },
};

static void add_window(struct profile *profile, const char *function, int64_t count, int64_t period)
{
	uint32_t location = profile_add_named_location(profile, PROFILE_NO_MAPPING, 0, function);
	struct sample sample = { profile_add_stack(profile, &location, 1),
				 profile_add_label_set(profile, &(struct label){ 0 }, 0) };
	profile_add_sample(profile, sample, (int64_t[]){ count, count * period });
}

TEST_EACH(folded_text_weighs_samples_by_their_period, const struct range_case *row, ranges)
{
	CLEANUP(profile_drop) struct profile *profile = profile_new();
	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, "cpu", "nanoseconds");
	add_window(profile, "early", 7, TICK);
	add_window(profile, "late", 10, row->later_period);
	struct mean_period mean = { 0 };
	mean_period_add(&mean, TICK, 7);
	mean_period_add(&mean, row->later_period, 10);
	profile_set_period(profile, "cpu", "nanoseconds", mean_period_length(&mean));
	CLEANUP(buffer_drop) struct buffer out = { 0 };
	view_folded(profile, &(struct view_options){ 0 }, &out);
	assert_string_equal(out.data, row->folded);
}
