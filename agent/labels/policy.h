/* Which targets are profiled, and under which labels. */
#pragma once
#include <stdint.h>

#include "labels/relabel.h"
#include "labels/selector.h"

enum pod_choice {
	PODS_ALL,
	PODS_OPT_OUT, /* All but those annotated wick/profile: "false". */
	PODS_OPT_IN,  /* Only those annotated wick/profile: "true". */
};

#define DEFAULT_MAX_SERIES 1000

/* All zeros profiles everything. It owns what it points to. */
struct label_policy {
	struct relabel_rules *rules;
	struct selector *match; /* Sees the labels that the rules leave. */
	enum pod_choice pods;
	uint64_t max_series; /* Zero for the default. */
};

/* Whether it says what to profile, and not only what to leave out. */
static inline bool label_policy_picks_targets(const struct label_policy *policy)
{
	return policy->pods == PODS_OPT_IN || selector_label(policy->match, 0);
}

static inline void label_policy_drop(struct label_policy *policy)
{
	relabel_rules_free(MOVE(policy->rules));
	selector_free(MOVE(policy->match));
}
