#include "profile/pprof.h"

#include <math.h>

#include "profile/copy.h"
#include "view/values.h"
#include "view/view.h"

void view_pprof(const struct profile *profile, const struct view_options *options,
		struct buffer *out)
{
	pprof_encode_gzipped(profile, out);
}

static void add_side(struct profile *change, const struct profile *side, double scale)
{
	CLEANUP(copier_drop) struct copier *copier = copier_new(side);
	copier_set_target(copier, change);
	struct label base = { profile_add_string(change, "pprof::base"),
			      profile_add_string(change, "true") };
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	for (uint32_t id = 0; id < profile_nr_samples(side); id++) {
		struct sample sample = profile_sample(side, id);
		size_t len;
		const struct label *own =
			profile_label_set(change, copy_label_set(copier, sample.label_set), &len);
		labels.len = 0;
		for (size_t i = 0; i < len; i++)
			if (own[i].key != base.key)
				vec_push(&labels, own[i]);
		if (scale < 0)
			vec_push(&labels, base);
		sample.label_set = profile_add_label_set(change, labels.items, labels.len);
		sample.stack = copy_stack(copier, sample.stack);
		double value = scale * (double)profile_values(side, id)[side->default_type];
		profile_add_sample(change, sample,
				   &(int64_t){ llround(CLAMP(value, -0x1p62, 0x1p62)) });
	}
}

void view_pprof_diff(const struct diff *diff, const struct view_options *options,
		     struct buffer *out)
{
	CLEANUP(profile_drop) struct profile *change = profile_new();
	profile_add_type(change, shown_type(diff->after), shown_unit(diff->after));
	change->time_ns = diff->after->time_ns;
	change->duration_ns = diff->after->duration_ns;
	double scale = diff->scales[1] > 0 ? diff->scales[0] / diff->scales[1] : 1;
	profile_add_comment(change, "a comparison: after, less %g times before", scale);
	add_side(change, diff->after, 1);
	add_side(change, diff->before, -scale);
	view_pprof(change, options, out);
}
