#include "budget/policy.h"

#include "base/macros.h"

/* Shares of the memory budget. Below the first, a quarter or more is left to the children. */
#define MEMORY_NEAR 0.75
#define MEMORY_CRITICAL 0.9
#define MEMORY_MARGIN 0.1

#define CPU_CALM 0.7
/* A debt is capped at so many steps' worth of budget, so that one spike is not paid for all day. */
#define MAX_DEBT_STEPS 30

#define CALM_STEPS 6
#define MAX_RELAPSES 5

enum pressure {
	PRESSURE_LOW,
	PRESSURE_STEADY,
	PRESSURE_HIGH,
};

static unsigned rate_shift_at(unsigned rung)
{
	return MAX(rung, RUNG_NO_LINES) - RUNG_NO_LINES;
}

static unsigned top_rung(const struct budget_policy *policy)
{
	return RUNG_NO_LINES + policy->limits.max_rate_shift;
}

static uint64_t calm_needed(const struct budget_policy *policy, const struct ladder *ladder)
{
	return CALM_STEPS * policy->limits.step_ns << ladder->relapses;
}

static unsigned highest_rung(const struct budget_policy *policy)
{
	return MAX(policy->memory.rung, policy->cpu.rung);
}

static void climb(const struct budget_policy *policy, struct ladder *ladder)
{
	/* The last halving must show before the next is called for. */
	if (ladder->rung == top_rung(policy) ||
	    policy->last.rate_shift < rate_shift_at(ladder->rung))
		return;
	ladder->rung++;
	if (!ladder->descended_ns)
		return;
	uint64_t longest_calm = CALM_STEPS * policy->limits.step_ns << MAX_RELAPSES;
	bool is_relapse = policy->last.now_ns - ladder->descended_ns < longest_calm;
	ladder->relapses = is_relapse ? MIN(ladder->relapses + 1, MAX_RELAPSES) : 0;
	ladder->descended_ns = 0;
}

static void move(const struct budget_policy *policy, struct ladder *ladder, enum pressure pressure)
{
	uint64_t now = policy->last.now_ns;
	if (pressure != PRESSURE_LOW)
		ladder->calm_since_ns = now;
	if (pressure == PRESSURE_HIGH) {
		climb(policy, ladder);
	} else if (ladder->rung && now - ladder->calm_since_ns >= calm_needed(policy, ladder)) {
		/* The last descent has held. */
		if (ladder->descended_ns && ladder->relapses)
			ladder->relapses--;
		ladder->rung--;
		ladder->calm_since_ns = ladder->descended_ns = now;
	}
}

static double memory_share(const struct budget_policy *policy)
{
	uint64_t limit = policy->limits.memory_bytes;
	return limit ? (double)policy->last.memory_bytes / (double)limit : 0;
}

/* The rate is lowered only very near the limit, and is the first thing to come back. */
static enum pressure memory_pressure(const struct budget_policy *policy)
{
	unsigned rung = policy->memory.rung;
	double share = memory_share(policy);
	if (share > (rung < RUNG_NO_LINES ? MEMORY_NEAR : MEMORY_CRITICAL))
		return PRESSURE_HIGH;
	double entered_at = rung <= RUNG_NO_LINES ? MEMORY_NEAR : MEMORY_CRITICAL;
	return share < entered_at - MEMORY_MARGIN ? PRESSURE_LOW : PRESSURE_STEADY;
}

static enum pressure cpu_pressure(const struct budget_policy *policy)
{
	double cores = policy->limits.cores;
	if (policy->saved_ns < 0)
		return policy->used_cores > cores ? PRESSURE_HIGH : PRESSURE_STEADY;
	return policy->used_cores < CPU_CALM * cores ? PRESSURE_LOW : PRESSURE_STEADY;
}

static void settle_cpu(struct budget_policy *policy, const struct budget_reading *reading)
{
	const struct budget_limits *limits = &policy->limits;
	double passed_ns = (double)MAX(reading->now_ns - policy->last.now_ns, 1);
	double used_ns = (double)(reading->cpu_ns - policy->last.cpu_ns);
	policy->used_cores = used_ns / passed_ns;
	policy->saved_ns = CLAMP(policy->saved_ns + limits->cores * passed_ns - used_ns,
				 -limits->cores * (double)(MAX_DEBT_STEPS * limits->step_ns),
				 (double)limits->burst_ns);
}

void budget_policy_set_limits(struct budget_policy *policy, struct budget_limits limits,
			      struct budget_reading reading)
{
	if (limits.memory_bytes != policy->limits.memory_bytes)
		policy->memory = (struct ladder){ 0 };
	if (limits.cores != policy->limits.cores || limits.step_ns != policy->limits.step_ns) {
		policy->cpu = (struct ladder){ 0 };
		policy->last = reading;
		policy->saved_ns = (double)limits.burst_ns;
		policy->used_cores = 0;
	}
	policy->last.memory_bytes = reading.memory_bytes;
	policy->limits = limits;
}

struct economy budget_policy_look(struct budget_policy *policy, struct budget_reading reading)
{
	settle_cpu(policy, &reading);
	policy->last = reading;
	move(policy, &policy->memory, memory_pressure(policy));
	if (!policy->limits.memory_bytes)
		policy->memory = (struct ladder){ 0 };

	enum pressure pressure = cpu_pressure(policy);
	move(policy, &policy->cpu, pressure);
	if (policy->cpu.rung == RUNG_NO_CACHES)
		policy->cpu.rung = pressure == PRESSURE_HIGH ? RUNG_NO_LINES : RUNG_FREE;
	if (!policy->limits.cores) {
		policy->cpu = (struct ladder){ 0 };
		policy->saved_ns = 0;
	}
	return (struct economy){
		.evicts = policy->memory.rung >= RUNG_NO_CACHES,
		.postpones_lines = highest_rung(policy) >= RUNG_NO_LINES,
		.rate_shift = rate_shift_at(highest_rung(policy)),
	};
}

bool budget_policy_is_wary(const struct budget_policy *policy)
{
	return memory_share(policy) > MEMORY_NEAR;
}

bool budget_policy_is_beaten(const struct budget_policy *policy)
{
	return (policy->memory.rung == top_rung(policy) && memory_share(policy) > 1) ||
	       (policy->cpu.rung == top_rung(policy) && cpu_pressure(policy) == PRESSURE_HIGH);
}
