/* Between a list of labels and a profile's label set. */
#pragma once
#include "labels/list.h"
#include "profile/profile.h"

static inline void label_list_from_set(struct label_list *out, const struct profile *profile,
				       uint32_t label_set)
{
	size_t len;
	const struct label *labels = profile_label_set(profile, label_set, &len);
	for (size_t i = 0; i < len; i++)
		label_list_set(out, profile_string(profile, labels[i].key),
			       profile_string(profile, labels[i].value));
}

static inline uint32_t label_list_to_set(const struct label_list *labels, struct profile *profile)
{
	CLEANUP(vec_drop) VEC(struct label) set = { 0 };
	VEC_EACH(label, labels) {
		uint32_t key = profile_add_string(profile, label->name);
		vec_push(&set, { key, profile_add_string(profile, label->value) });
	}
	return profile_add_label_set(profile, set.items, set.len);
}
