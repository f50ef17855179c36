/* The windows of a recording, summed into one profile that has the sample types of all. */
#pragma once
#include "collect/account.h"
#include "profile/periods.h"

/* All zeros is empty. */
struct totals {
	struct profile *profile; /* Its default is the type that was named first. */
	struct account account;
	uint32_t types; /* A set of TYPE_BIT(). */
	struct account accounts[NR_PROFILE_TYPES];
	struct mean_period periods[NR_PROFILE_TYPES];
	enum profile_type timed; /* The one whose period the file states. */
};

void totals_add(struct totals *totals, const struct window_report *report);
/* Records each type's account and period in the profile's comments. */
void totals_annotate(struct totals *totals);
void totals_drop(struct totals *totals);
