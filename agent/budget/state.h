/* How the budgets stand, for the log, the metrics and the health pages. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"
#include "collect/economy.h"

struct budget_state {
	uint64_t memory_limit, memory_bytes; /* A limit of zero is none. */
	double core_limit;
	uint64_t bpf_ns, nr_changes, nr_stopped_children;
	struct economy economy;
	bool for_memory, for_cpu; /* Which of the two asks for that. */
	bool is_beaten;
};

/* Such as "to keep to --cpu-budget, the rate is 9.5 Hz instead of 19"; or nothing. */
void budget_state_describe(const struct budget_state *state, uint64_t frequency,
			   struct buffer *out);
