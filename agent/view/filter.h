/* Picks samples by their labels and their functions. */
#pragma once
#include <regex.h>

#include "labels/selector.h"
#include "profile/profile.h"

/* Each part may be NULL. */
struct sample_filter {
	const struct selector *match, *exclude;
	const regex_t *focus, *ignore; /* Any function of the stack. */
};

/* A new profile with the header of @profile and the samples that pass. */
struct profile *filter_samples(const struct profile *profile, const struct sample_filter *filter);

/* For each function id, whether its name matches. The caller frees it. */
bool *match_functions(const struct profile *profile, const regex_t *pattern);
bool any_function_matches(const struct profile *profile, const regex_t *pattern);

/* For messages: appends some values of label @key and returns true, or else the labels there are.
 */
bool describe_label(const struct profile *profile, const char *key, struct buffer *out);
