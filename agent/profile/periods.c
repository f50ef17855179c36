#include "profile/periods.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

#define PERIOD_COMMENT "period of %s: "

const struct profile_type_info *owner_of_column(const struct profile *profile, int column)
{
	const char *wanted = profile_sample_type(profile, column);
	for (const struct profile_type_info *info = profile_types; info->name; info++)
		for (const struct sample_type_name *name = info->sample_types; name->type; name++)
			if (strcmp(name->type, wanted) == 0)
				return info;
	return NULL;
}

struct period period_of_column(const struct profile *profile, int column)
{
	const struct profile_type_info *owner = owner_of_column(profile, column);
	CLEANUP(memory_drop) char *start = owner ? must_format(PERIOD_COMMENT, owner->name) : NULL;
	VEC_EACH(comment, &profile->comments) {
		const char *text = profile_string(profile, *comment);
		if (start && text_starts_with(text, start))
			return (struct period){ owner->period.type, owner->period.unit,
						strtoll(text + strlen(start), NULL, 10) };
	}
	return (struct period){ profile_string(profile, profile->period_type.type),
				profile_string(profile, profile->period_type.unit),
				profile->period };
}

void period_add_comment(struct profile *profile, const struct profile_type_info *type,
			int64_t length)
{
	bool is_count = strcmp(type->period.unit, "count") == 0;
	profile_add_comment(profile, PERIOD_COMMENT "%" PRId64 " %s", type->name, length,
			    is_count ? type->period.type : type->period.unit);
}

void mean_period_add(struct mean_period *mean, int64_t period, int64_t events)
{
	double weight = fabs((double)events);
	mean->weighted += weight * (double)period;
	mean->weight += weight;
	mean->last = period;
}

int64_t mean_period_length(const struct mean_period *mean)
{
	if (mean->weight <= 0)
		return mean->last;
	return llround(CLAMP(mean->weighted / mean->weight, 0, 0x1p62));
}
