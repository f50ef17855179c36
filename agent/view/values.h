/* A profile's numbers as every view shows them. */
#pragma once
#include "base/units.h"
#include "profile/profile.h"

/* In the unit of the profile's default type. */
struct short_text format_value(const struct profile *profile, int64_t value);
double percent(int64_t part, int64_t total);
