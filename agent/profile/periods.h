/* How much each sample stands for. Margins of error rest on it, so it must survive every merge. */
#pragma once
#include "profile/types.h"

/*
 * Lock waits and system calls have a period in events. One of no length is sampled once in a
 * period, and one that takes this long twice as often.
 */
#define TIMED_EVENT_NS 16384

/* How often a budget may halve the rate. */
#define MAX_RATE_SHIFT 10

struct period {
	const char *type, *unit;
	int64_t length;
};

/* The type that has this sample type; NULL for one that wick does not take. */
const struct profile_type_info *owner_of_column(const struct profile *profile, int column);
struct period period_of_column(const struct profile *profile, int column);
/* pprof has room for one period. Those of a recording's other types go into its comments. */
void period_add_comment(struct profile *profile, const struct profile_type_info *type,
			int64_t length);

/* The period that gives a sum of windows the variance that it has. All zeros is of no windows. */
struct mean_period {
	double weighted, weight;
	int64_t last;
};

/* @events is the total of the first sample type. */
void mean_period_add(struct mean_period *mean, int64_t period, int64_t events);
int64_t mean_period_length(const struct mean_period *mean);
