/* Samples the host and hands over a named, labelled profile of each type for each window. */
#pragma once
#include <sys/types.h>

#include "base/loop.h"
#include "binary/library.h"
#include "collect/account.h"
#include "collect/economy.h"
#include "collect/options.h"
#include "collect/thread_times.h"
#include "labels/policy.h"
#include "labels/workload.h"

struct collector_options {
	struct sampling_options sampling;
	struct library_options naming;
	struct workload_options workloads;
	struct label_policy policy; /* collector_start() takes it over. */
	uint64_t interval_ns;
	uint32_t paused_types; /* At the start, as a set of TYPE_BIT(). */
	/* How long a window may wait for tables and names; zero for a few seconds. */
	uint64_t patience_ns;
	/* Called for each window in order, on the loop's thread. It must not block. */
	void (*deliver)(void *context, const struct window_report *report);
	void *context;
};

static inline void collector_options_drop(struct collector_options *options)
{
	sampling_options_drop(&options->sampling);
	label_policy_drop(&options->policy);
}

struct collector;

/* Starts sampling, and borrows @options. On failure it has logged the cause and the remedy. */
int collector_start(struct loop *loop, struct collector_options *options, struct collector **ret);

/* Whether the types that are taken allow @policy. Returns 0, or -EINVAL after a message. */
int collector_check_policy(const struct collector *collector, const struct label_policy *policy);
/* Takes @policy over. It holds for every sample that is not in a window yet. */
void collector_set_policy(struct collector *collector, struct label_policy *policy);

/* Ends the open window at @now. In the next @paused_types rest, and all others run. */
void collector_cut_window(struct collector *collector, uint64_t now, uint32_t paused_types);
/* The same, now and with the same types. */
void collector_end_window(struct collector *collector);
/* Lets a window that is due shortly before @time_ns run on, so that no sliver is left. */
void collector_expect_cut(struct collector *collector, uint64_t time_ns);

struct collector_cost {
	uint64_t bpf_ns;       /* Spent on samples so far. */
	uint64_t index_bytes;  /* See library_index_memory(). */
	uint64_t planned_rate; /* Samples a second, of all types on all CPUs. */
	unsigned rate_shift;   /* Of the open window. */
};

struct collector_cost collector_cost(const struct collector *collector);
/* Evicts at once and only once. A new rate holds from the next window on. */
void collector_economize(struct collector *collector, struct economy economy);

/* Runs the loop until the mappings of @pid, a target from the start, have been read. */
void collector_await_process(struct collector *collector, pid_t pid);

/* Runs the loop until the targets that were named have the probes that they need. */
void collector_await_triggers(struct collector *collector);

/* Stops sampling, and runs the loop until the last window is delivered. */
void collector_finish(struct collector *collector);

/* After that; empty unless the options asked for them. */
const struct thread_time_list *collector_thread_times(const struct collector *collector);

/* From now on windows are delivered with the tables and names that there are. */
void collector_stop_waiting(struct collector *collector);

void collector_free(struct collector *collector);
DEFINE_DROP(collector)

/* Samples so far, also those of windows that are still open. */
uint64_t collector_samples_taken(const struct collector *collector);
unsigned collector_nr_cpus(const struct collector *collector);
