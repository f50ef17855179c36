#include "budget/governor.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/resident.h"
#include "binary/indexer/room.h"
#include "collect/trigger.h"
#include "status/footprint.h"

/* Between looks that no window prompts: far from the memory limit, and near it. */
#define LONGEST_WAIT (15 * SECOND)
#define WARY_WAIT SECOND
/* Beside what the agent has at its start: for a window, and for a child with a small file. */
#define LEAST_WORKING_MEMORY (16 * MIB)

struct governor {
	struct loop *loop;
	struct status *status;
	struct collector *collector;
	struct watch timer;
	struct budget_options options;
	struct budget_host host;
	int64_t unseen_bytes; /* What the resident size lacks of the kernel's memory. */
	uint64_t least_memory;
	struct budget_policy policy;
	struct budget_state state;
	struct budget_state at_lower_rate; /* For windows that come after the rate is back. */
};

static struct budget_reading take_reading(struct governor *governor, uint64_t memory_limit)
{
	struct collector_cost cost = collector_cost(governor->collector);
	int64_t unseen = governor->unseen_bytes + (int64_t)cost.index_bytes;
	int64_t limit = (int64_t)memory_limit;
	room_resize(limit ? (uint64_t)MAX(limit - unseen, 0) : ROOM_UNLIMITED);
	governor->state.bpf_ns = cost.bpf_ns;
	return (struct budget_reading){
		.now_ns = clock_now_ns(),
		.cpu_ns = footprint_cpu_ns() + cost.bpf_ns,
		.memory_bytes = MAX((int64_t)resident_bytes(getpid()) + unseen, 0),
		.rate_shift = cost.rate_shift,
	};
}

static unsigned severity(const struct budget_state *state)
{
	const struct economy *economy = &state->economy;
	return economy->evicts + 2 * economy->postpones_lines + 4 * economy->rate_shift +
	       64 * state->is_beaten;
}

static void log_change(const struct governor *governor, bool is_worse)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	budget_state_describe(&governor->state, governor->host.frequency, &text);
	log_write(is_worse ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
		  "%s (using %s of memory and %.2f%% of the CPUs)",
		  text.len ? text.data : "back within the budgets, with nothing given up",
		  format_size(governor->state.memory_bytes).text,
		  100 * governor->policy.used_cores / governor->host.nr_cpus);
}

static void publish(struct governor *governor)
{
	const struct budget_policy *policy = &governor->policy;
	struct budget_state *state = &governor->state;
	struct room_use children = room_use();
	state->memory_limit = policy->limits.memory_bytes;
	state->core_limit = policy->limits.cores;
	state->memory_bytes = policy->last.memory_bytes + children.children_bytes;
	state->nr_stopped_children = children.nr_stopped;
	status_note_budget(governor->status, state);
	/* A window that comes first moves this on, so an ordinary agent is never woken for it. */
	loop_set_timer(governor->loop, &governor->timer,
		       policy->last.now_ns +
			       (budget_policy_is_wary(policy) ? WARY_WAIT : LONGEST_WAIT));
}

static void decide(struct governor *governor, struct budget_reading reading)
{
	struct budget_policy *policy = &governor->policy;
	struct budget_state *state = &governor->state;
	unsigned before = severity(state);
	state->economy = budget_policy_look(policy, reading);
	state->for_memory = policy->memory.rung;
	state->for_cpu = policy->cpu.rung;
	state->is_beaten = budget_policy_is_beaten(policy);
	state->nr_changes += severity(state) != before;
	if (state->economy.rate_shift)
		governor->at_lower_rate = *state;
	collector_economize(governor->collector, state->economy);
	publish(governor);
	if (severity(state) != before)
		log_change(governor, severity(state) > before);
}

/* Windows are long or late, or memory is short. Only the last is worth a look before its time. */
static void on_timer(void *context)
{
	struct governor *governor = context;
	const struct budget_policy *policy = &governor->policy;
	uint64_t limit = policy->limits.memory_bytes;
	struct budget_reading reading = take_reading(governor, limit);
	bool is_over = limit && reading.memory_bytes > limit && !governor->state.is_beaten;
	if (!is_over && reading.now_ns - policy->last.now_ns < LONGEST_WAIT) {
		loop_set_timer(governor->loop, &governor->timer, reading.now_ns + WARY_WAIT);
		return;
	}
	decide(governor, reading);
	/* A new rate holds from the next window on, and the end of this one frees its memory. */
	if (governor->state.economy.rate_shift != reading.rate_shift)
		collector_end_window(governor->collector);
}

struct governor *governor_new(struct loop *loop, const struct budget_options *options,
			      struct status *status)
{
	struct governor *governor = NEW(struct governor);
	*governor = (struct governor){ loop, status, NULL, { on_timer, governor }, *options };
	room_resize(options->memory_bytes == BUDGET_AUTO ? AUTO_MEMORY : options->memory_bytes);
	return governor;
}

void governor_free(struct governor *governor)
{
	if (governor)
		governor_stop(governor);
	free(governor);
}

int governor_check(const struct governor *governor, const struct budget_options *options)
{
	if (options->memory_bytes == BUDGET_AUTO || options->memory_bytes >= governor->least_memory)
		return 0;
	return log_failure(
		-ENOMEM,
		"--memory-budget is too small, since the kernel's tables alone take %s; give %s or more, or lower --table-memory, --buffer-size or --frequency",
		format_size(governor->host.kernel_bytes).text,
		format_size(governor->least_memory).text);
}

void governor_set_options(struct governor *governor, const struct budget_options *options)
{
	struct budget_limits limits = budget_limits_for(options, &governor->host);
	struct budget_policy *policy = &governor->policy;
	if (limits.memory_bytes == policy->limits.memory_bytes &&
	    limits.cores == policy->limits.cores && limits.step_ns == policy->limits.step_ns)
		return;
	if (limits.memory_bytes > governor->host.cgroup_bytes)
		log_warning(
			"--memory-budget is above the limit of the agent's cgroup, %s; raise that, or the kernel may end the agent first",
			format_size(governor->host.cgroup_bytes).text);
	else if (limits.memory_bytes && limits.memory_bytes < governor->least_memory)
		log_warning(
			"the limit of the agent's cgroup, %s, leaves too little for reading binaries; raise it to %s or more, or lower --table-memory, --buffer-size or --frequency",
			format_size(governor->host.cgroup_bytes).text,
			format_size(roundup(governor->least_memory / 3 * 4, MIB)).text);
	struct short_text cpu = { "off" };
	if (limits.cores)
		(void)snprintf(cpu.text, sizeof(cpu.text), "%.3g%% of %u CPUs",
			       100 * limits.cores / governor->host.nr_cpus, governor->host.nr_cpus);
	log_info("budgets: memory %s, CPU %s",
		 limits.memory_bytes ? format_size(limits.memory_bytes).text : "off", cpu.text);
	budget_policy_set_limits(policy, limits, take_reading(governor, limits.memory_bytes));
	publish(governor);
}

int governor_start(struct governor *governor, struct collector *collector)
{
	CLEANUP(buffer_drop) struct buffer cgroups = { 0 };
	file_read("/proc/self/cgroup", 64 * KIB, &cgroups);
	struct kernel_memory kernel = footprint_kernel_memory();
	governor->unseen_bytes = (int64_t)kernel.bytes - (int64_t)kernel.resident_bytes;
	governor->host = (struct budget_host){
		.nr_cpus = collector_nr_cpus(collector),
		.kernel_bytes = kernel.bytes,
		.cgroup_bytes = cgroup_memory_limit("/sys/fs/cgroup", cgroups.data ?: ""),
		.frequency = governor->status->frequency,
		.interval_ns = governor->status->interval_ns,
		.planned_rate = collector_cost(collector).planned_rate,
	};
	governor->least_memory = roundup(
		resident_bytes(getpid()) + governor->unseen_bytes + LEAST_WORKING_MEMORY, MIB);
	int err = governor_check(governor, &governor->options);
	if (err)
		return err;
	governor->collector = collector;
	governor_set_options(governor, &governor->options);
	return 0;
}

void governor_stop(struct governor *governor)
{
	governor->collector = NULL;
	loop_cancel_timer(governor->loop, &governor->timer);
}

static void annotate(const struct governor *governor, const struct window_report *report)
{
	struct budget_state state = governor->state;
	if (report->rate_shift && !state.economy.rate_shift)
		state = governor->at_lower_rate;
	state.economy.rate_shift = report->rate_shift;
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	budget_state_describe(&state, governor->host.frequency, &text);
	EACH_TYPE(type, text.len ? report->running_types : 0)
		profile_add_comment(report->types[type].profile, NOTE_PREFIX "%s", text.data);
}

void governor_deliver(struct governor *governor, const struct window_report *report)
{
	annotate(governor, report);
	/* Windows that were held up come in a bunch, and so short a time says nothing. */
	const struct budget_policy *policy = &governor->policy;
	if (!governor->collector ||
	    clock_now_ns() - policy->last.now_ns < policy->limits.step_ns / 2)
		return;
	struct budget_reading reading = take_reading(governor, policy->limits.memory_bytes);
	reading.rate_shift = report->rate_shift;
	decide(governor, reading);
}
