/* How large the kernel's tables and rings are on a machine. */
#pragma once
#include "base/clock.h"
#include "collect/options.h"

/* The agent looks at the table of counts no more often than this. */
#define SHORTEST_TICK (20 * MILLISECOND)

struct machine {
	uint64_t nr_online, page_size;
	uint64_t rate; /* Samples a second on all CPUs. */
};

struct table_sizes {
	uint32_t max_counts, nr_sent_stacks, max_processes, max_chunks, nr_cells;
	uint64_t ring_bytes;
	uint64_t event_ring_bytes; /* Of each CPU. */
	/* The last quarter of the table of counts must last from one tick to the next. */
	uint64_t longest_tick_ns;
};

/* Sizes that @options gives are kept; the others follow from @machine. */
struct table_sizes table_sizes_for(const struct sampling_options *options, struct machine machine);
