/* Measures the agent once in each window, and has the collector do what the policy decides. */
#pragma once
#include "budget/limits.h"
#include "collect/collector.h"
#include "status/status.h"

struct governor;

/* Call before the collector starts, whose first children then keep to the budget too. */
struct governor *governor_new(struct loop *loop, const struct budget_options *options,
			      struct status *status);
void governor_free(struct governor *governor);
DEFINE_DROP(governor)

/* Borrows @collector until governor_stop(). On failure it has logged the cause and the remedy. */
int governor_start(struct governor *governor, struct collector *collector);
void governor_stop(struct governor *governor);

/* The first refuses, with a message, a budget that the kernel's tables leave no room in. */
int governor_check(const struct governor *governor, const struct budget_options *options);
void governor_set_options(struct governor *governor, const struct budget_options *options);

/* For each window, before it goes anywhere else: notes in it what it was made without. */
void governor_deliver(struct governor *governor, const struct window_report *report);
