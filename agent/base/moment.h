/* Moments of wall time as people type and read them, in the local time zone unless they name one.
 */
#pragma once
#include <stdbool.h>

#include "base/units.h"

#define MOMENT_EXAMPLES "1h, 03:10, 'yesterday 23:00', '2026-03-14 03:10' or 2026-03-14T03:10:00Z"

struct moment {
	uint64_t ns;
	bool is_relative; /* It counts back from now. */
};

/*
 * A time of day with no date is the last such time, or the first after @after_ns if that is not 0.
 * Returns 0, -EINVAL, or -ERANGE for a time that the calendar or the local clock does not have.
 */
int parse_moment(const char *text, uint64_t now_ns, uint64_t after_ns, struct moment *ret);

/* "2026-03-14 03:10:00" */
struct short_text format_moment(uint64_t ns);
/* "2026-03-14T02:10:00.000000000Z" */
struct short_text format_moment_exactly(uint64_t ns);
