/* The collector's inside: it drains the kernel round by round, and delivers the windows in turn. */
#pragma once
#include "collect/collector.h"
#include "collect/cpu_events.h"
#include "collect/resolver.h"

struct collector {
	struct loop *loop;
	uint64_t interval_ns, patience_ns;
	void (*deliver)(void *context, const struct window_report *report);
	void *context;

	const struct sampling_options *sampling;
	struct sampler *sampler;
	struct cpu_events *cpus;
	struct event_queue events;
	struct library *library;
	struct hot_chunks *chunks;
	struct cgroups *cgroups;
	struct request_labeler requests;
	struct routines routines;
	struct resolver_parts parts;
	struct resolver *resolver;
	struct thread_timer thread_timer;
	struct thread_time_list thread_times;

	struct stack_store stacks[2]; /* By the parity of the round, */
	struct window *windows[2];    /* as is the window that the round belongs to. */
	uint64_t drained_ticks, drained_keys[2];
	struct type_tally drained[NR_PROFILE_TYPES];
	uint64_t round_start_ns, window_due_ns, hotplug_ns;
	uint64_t expected_cut_ns;
	uint32_t running_types;
	unsigned rate_shift; /* For the next window. */
	bool missed, finishing;

	struct window *oldest, *open; /* A list; all but the last are closed. */
	unsigned nr_closed, nr_delivered;
	struct watch on_records, tick, window_timer, progress_timer;
};

/* Readies the collector's watches, and returns what takes the kernel's records. */
struct sampler_listener rounds_listen(struct collector *collector);
/* Something that samples may have waited for is done. Its context is the collector. */
void rounds_on_progress(void *context);
struct drained_round rounds_describe(struct collector *collector, unsigned parity,
				     bool ends_window);
void rounds_close_window(struct collector *collector, uint64_t end_ns);
