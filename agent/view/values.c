#include "view/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"

struct short_text format_value(const struct profile *profile, int64_t value)
{
	const char *unit = profile_string(profile, profile->types[profile->default_type].unit);
	struct short_text out;
	if (value > 0 && strcmp(unit, "bytes") == 0)
		return format_size(value);
	if (value <= 0 || strcmp(unit, "nanoseconds") != 0)
		(void)snprintf(out.text, sizeof(out.text), "%" PRId64, value);
	else if (value < (int64_t)SECOND)
		out = format_duration(value);
	else
		(void)snprintf(out.text, sizeof(out.text), "%.2fs", (double)value / SECOND);
	return out;
}

double percent(int64_t part, int64_t total)
{
	return total ? 100.0 * (double)part / (double)total : 0;
}
