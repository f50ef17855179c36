/* Samples the host and hands over one named, labelled profile for each window. */
#pragma once
#include <sys/types.h>

#include "base/loop.h"
#include "binary/library.h"
#include "collect/account.h"

struct sampling_options {
	uint64_t frequency;
	uint64_t max_depth;
	bool frame_pointers_only;
	/* With no target, every process of our PID namespace and those below it. */
	VEC(pid_t) pids;
	VEC(const char *) cgroups;
	/* Zero: sized from the number of CPUs and the rate. */
	uint64_t table_bytes, ring_bytes, max_counts;
};

struct collector_options {
	struct sampling_options sampling;
	struct library_options naming;
	uint64_t interval_ns;
	/* Called for each window in order, on the loop's thread. It must not block. */
	void (*deliver)(void *context, const struct window_report *report);
	void *context;
};

struct collector;

/* Starts sampling. On failure it has logged the cause and the remedy. */
int collector_start(struct loop *loop, const struct collector_options *options,
		    struct collector **ret);

/* Stops sampling, and runs the loop until the last window is delivered. */
void collector_finish(struct collector *collector);

void collector_free(struct collector *collector);
DEFINE_DROP(collector)

/* Samples so far, also those of windows that are still open. */
uint64_t collector_samples_taken(const struct collector *collector);
unsigned collector_nr_cpus(const struct collector *collector);
