/* A profile's numbers as every view shows them. */
#pragma once
#include "base/units.h"
#include "profile/diff.h"

#define MAX_NAME_SHOWN 512

/* In the unit of the profile's default type. */
struct short_text format_value(const struct profile *profile, int64_t value);
double percent(int64_t part, int64_t total);

const char *shown_type(const struct profile *profile);
const char *shown_unit(const struct profile *profile);

/* Appends "cpu: 4.2s in 10s, from 420 samples (shares are good to 4.8 points)", fit for a terminal.
 */
void describe_basis(const struct profile *profile, struct buffer *out);

/* An amount in @measure, as "12.50%" or "310ms/s"; and a change of one, as "+1.25" or "-20ms/s". */
struct short_text format_measured(const struct profile *profile, enum diff_measure measure,
				  double amount);
struct short_text format_change(const struct profile *profile, enum diff_measure measure,
				double size);
/* Appends "10.00% -> 15.00%, +5.00 (+2.10 to +7.90)". */
void describe_change(const struct profile *profile, enum diff_measure measure,
		     const struct change *change, struct buffer *out);
