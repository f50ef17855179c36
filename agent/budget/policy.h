/*
 * Decides what the agent gives up to stay within its budgets. It reads no clock and touches
 * nothing. Each resource has a ladder, which is climbed a rung for each look and left only after a
 * calm spell.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "collect/economy.h"

struct budget_limits {
	uint64_t memory_bytes; /* Zero for none, like the next. */
	double cores;
	uint64_t burst_ns; /* CPU time that can be saved up. There is that much at the start. */
	uint64_t step_ns;  /* The usual time between two looks. */
	unsigned max_rate_shift;
};

struct budget_reading {
	uint64_t now_ns;
	uint64_t cpu_ns;       /* So far. */
	uint64_t memory_bytes; /* Without the children, which get what is left. */
	unsigned rate_shift;   /* That held since the last reading: a new one takes a window to. */
};

enum rung {
	RUNG_FREE,
	RUNG_NO_CACHES, /* Only memory's ladder has this one, since it costs CPU time. */
	RUNG_NO_LINES,	/* Each rung above halves the rate. */
};

struct ladder {
	unsigned rung;
	unsigned relapses; /* Each doubles the calm that is needed. */
	uint64_t calm_since_ns, descended_ns;
};

struct budget_policy {
	struct budget_limits limits;
	struct ladder memory, cpu;
	struct budget_reading last;
	double saved_ns;   /* Negative for a debt. */
	double used_cores; /* Between the last two looks. */
};

/* Starts a policy of all zeros. Later, only a resource whose limit differs starts afresh. */
void budget_policy_set_limits(struct budget_policy *policy, struct budget_limits limits,
			      struct budget_reading reading);
struct economy budget_policy_look(struct budget_policy *policy, struct budget_reading reading);

/* Whether memory is so near its limit that looks should come more often. */
bool budget_policy_is_wary(const struct budget_policy *policy);
/* Whether a limit is passed with nothing left to give up. */
bool budget_policy_is_beaten(const struct budget_policy *policy);
