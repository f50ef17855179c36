/* The types of profile that wick takes, as `--profile` names them. */
#pragma once
#include "profile/profile.h"

#define MAX_SAMPLE_TYPES 4

struct sample_type_name {
	const char *type, *unit;
};

struct profile_type_info {
	const char *name;
	/* Ends with a row of zeros. The last one is what views show unless told otherwise. */
	struct sample_type_name sample_types[MAX_SAMPLE_TYPES + 1];
	struct sample_type_name period;
};

/* Ends with a row of zeros. */
extern const struct profile_type_info profile_types[];

/* NULL if there is no such type. */
const struct profile_type_info *profile_type_named(const char *name);
/* The first type whose last sample type @profile has; NULL for a profile of some other kind. */
const struct profile_type_info *profile_type_of(const struct profile *profile);

/* Whether values of this sample type say how much there is, and so cannot be summed over time. */
bool sample_type_is_gauge(const char *type);
