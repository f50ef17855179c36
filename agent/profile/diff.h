/*
 * Two profiles compared, function by function, in their default types. The intervals hold together:
 * if both come from one distribution, the chance that any row is significant is at most 5%.
 * Nothing here logs, and threads may share a diff.
 */
#pragma once
#include "profile/costs.h"

enum diff_measure {
	DIFF_SHARE,	    /* Percent of each profile's total; changes are in points. */
	DIFF_ABSOLUTE,	    /* DIFF_RATE, or DIFF_TOTAL for a level or with no duration. */
	DIFF_RATE,	    /* The type's unit for each second. */
	DIFF_TOTAL,	    /* The type's unit. */
	DIFF_PER_OPERATION, /* The type's unit for each operation. */
};

/* All zeros compares the shares of functions. */
struct diff_options {
	enum diff_measure measure;
	double operations[2]; /* For DIFF_PER_OPERATION: before and after. */
	const char *label;    /* If set, rows are this label's values. */
};

/* In the diff's measure. */
struct change {
	double before, after;
	double low, high;    /* The interval of after - before. */
	bool is_significant; /* It leaves out zero. */
};

struct diff_row {
	const char *name; /* Borrowed from a profile. */
	bool is_kernel;
	struct change flat, cumulative;
};

struct diff {
	const struct profile *before, *after; /* Borrowed. */
	struct diff_options options;	      /* Its measure is never DIFF_ABSOLUTE. */
	struct mass totals[2];
	double scales[2];    /* Turn a profile's value into the measure. */
	struct change total; /* For shares, in the measure that DIFF_ABSOLUTE would give. */
	enum diff_measure total_measure;
	VEC(struct diff_row) rows; /* Every function of either, by name, the kernel's second. */
};

/* The default types must have the same unit, and no value may be negative. */
struct diff *diff_new(const struct profile *before, const struct profile *after,
		      const struct diff_options *options);
void diff_free(struct diff *diff);
DEFINE_DROP(diff)

/* NULL if neither profile has it. */
const struct diff_row *diff_find(const struct diff *diff, const char *name, bool is_kernel);

/* Whether the default type is an amount at one moment, as memory in use is. */
bool profile_is_level(const struct profile *profile);

static inline double change_size(const struct change *change)
{
	return change->after - change->before;
}
