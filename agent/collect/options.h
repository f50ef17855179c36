#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"
#include "context/options.h"
#include "labels/type_choice.h"

#define DEFAULT_MAX_DEPTH 512
#define DEFAULT_HEAP_SAMPLE_BYTES (128 * KIB)

struct sampling_options {
	uint32_t types;		      /* A set of TYPE_BIT(); zero for CPU alone. */
	enum profile_type first_type; /* The one that was named first. */
	struct type_choice choice;    /* Of those, for each target. */
	uint64_t frequency;
	uint64_t max_depth; /* Zero for the default. */
	bool frame_pointers_only;
	uint32_t runtimes_off; /* A bit for each enum runtime_kind. */
	bool cpu_label;
	struct context_options contexts;
	/* With no target, every process of our PID namespace and those below it. */
	VEC(pid_t) pids;
	VEC(const char *) cgroups;
	char *const *command;	    /* What the last of the pids is about to run; or NULL. */
	const char *event;	    /* NULL for the default. */
	uint64_t heap_sample_bytes; /* Zero for the default. */
	/* Zero: sized from the number of CPUs and the rate. */
	uint64_t table_bytes, ring_bytes, max_counts;
	uint64_t max_threads;	 /* Whose waits are timed; zero for a few times those there are. */
	uint32_t skipped_states; /* A bit for each enum wait_state that is left out. */
	bool skips_idle_threads;
	bool allows_risky_kernel;	   /* See hazards.h. */
	bool times_threads;		   /* See thread_times.h. */
	const struct event_opener *opener; /* NULL if this process opens its own events. */
};

static inline uint32_t sampling_types(const struct sampling_options *options)
{
	return options->types ? options->types : TYPE_BIT(PROFILE_CPU);
}

static inline void sampling_options_drop(struct sampling_options *options)
{
	type_choice_drop(&options->choice);
	intern_drop(&options->contexts.allowed);
	vec_free(&options->pids);
	vec_free(&options->cgroups);
}
