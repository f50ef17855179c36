#include "store/window.h"

#include "base/text.h"
#include "profile/types.h"

const char *window_type_name(const struct profile *profile)
{
	const struct profile_type_info *known = profile_type_of(profile);
	return known ? known->name : profile_sample_type(profile, profile->nr_types - 1);
}

/* From the account's line "samples: 9 taken, 8 delivered, 1 lost". */
static uint64_t lost_samples(const struct profile *profile)
{
	VEC_EACH(comment, &profile->comments) {
		const char *text = profile_string(profile, *comment);
		if (text_starts_with(text, "samples: ") && text_ends_with(text, " lost") &&
		    strchr(text, ','))
			return strtoull(strrchr(text, ',') + 1, NULL, 10);
	}
	return 0;
}

struct span window_span(const struct profile *profile)
{
	uint64_t start = MIN(profile->time_ns, (uint64_t)INT64_MAX - 1);
	uint64_t profiled = MIN(profile->duration_ns, INT64_MAX - start);
	return (struct span){ start, start + MAX(profiled, 1), profiled, 1, lost_samples(profile) };
}

static bool is_replaced(const struct store_window *window, const char *name)
{
	for (size_t i = 0; window->labels && i < window->labels->len; i++)
		if (strcmp(window->labels->items[i].name, name) == 0)
			return true;
	return false;
}

static uint32_t add_labels(const struct store_window *window, uint32_t label_set,
			   struct copier *copier, struct profile *target)
{
	CLEANUP(vec_drop) VEC(struct label) merged = { 0 };
	size_t len;
	const struct label *own = profile_label_set(window->profile, label_set, &len);
	for (size_t i = 0; i < len; i++) {
		if (!own[i].value ||
		    is_replaced(window, profile_string(window->profile, own[i].key)))
			continue;
		uint32_t key = copy_string(copier, own[i].key);
		vec_push(&merged, { key, copy_string(copier, own[i].value) });
	}
	for (size_t i = 0; window->labels && i < window->labels->len; i++) {
		const struct label_pair *fixed = &window->labels->items[i];
		if (!*fixed->value)
			continue;
		uint32_t key = profile_add_string(target, fixed->name);
		vec_push(&merged, { key, profile_add_string(target, fixed->value) });
	}
	return profile_add_label_set(target, merged.items, merged.len);
}

struct slice window_to_slice(const struct store_window *window, struct tree *tree)
{
	const struct profile *profile = window->profile;
	struct slice slice = slice_new(profile->nr_types);
	slice.span = window_span(profile);
	mean_period_add(&slice.period, profile->period, 0);
	CLEANUP(graft_drop) struct graft graft = graft_from_profile(profile, tree);
	CLEANUP(copier_drop) struct copier *copier = copier_new(profile);
	copier_set_target(copier, slice.labels);
	CLEANUP(memory_drop)
	uint32_t *label_sets = must_calloc(intern_count(&profile->label_sets), sizeof(*label_sets));
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct sample sample = profile_sample(profile, id);
		uint32_t *known = &label_sets[sample.label_set];
		if (!*known)
			*known = add_labels(window, sample.label_set, copier, slice.labels) + 1;
		slice_add(&slice, *known - 1, graft_stack(&graft, sample.stack),
			  profile_values(profile, id));
	}
	return slice;
}
