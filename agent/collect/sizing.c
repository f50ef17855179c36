#include "collect/sizing.h"

#include "bpf/records.h"

/* A table of counts holds this long at the full rate; the collector drains before it is full. */
#define COUNTS_SECONDS 14
/* Past this, draining more often is cheaper than the memory. */
#define AMPLE_COUNTS 32768
#define MAX_COUNTS 262144
/* A ring holds a quarter of a second of samples that all miss with 32 KB of stack. */
#define RING_BYTES_PER_HZ (8 * KIB)
/* With few CPUs, a burst of execs has few rings to spread over. */
#define FEW_CPUS 16

static uint64_t power_of_two_from(uint64_t value)
{
	return value > 1 ? 2ULL << (63 - __builtin_clzll(value - 1)) : 1;
}

static uint64_t given_or(uint64_t given, uint64_t sized)
{
	return given ? given : sized;
}

static uint64_t counts_for(uint64_t rate)
{
	uint64_t in_shortest_tick = rate * SHORTEST_TICK / SECOND + 1;
	return MAX(CLAMP(rate * COUNTS_SECONDS, 1024, AMPLE_COUNTS),
		   MIN(4 * in_shortest_tick, MAX_COUNTS));
}

struct table_sizes table_sizes_for(const struct sampling_options *options, struct machine machine)
{
	uint64_t nr_online = machine.nr_online;
	uint64_t table_bytes =
		given_or(options->table_bytes, MIN(4 * MIB + nr_online / 8 * MIB, 16 * MIB));
	uint64_t ring_bytes = given_or(options->ring_bytes,
				       CLAMP(machine.rate * RING_BYTES_PER_HZ, MIB, 32 * MIB));
	uint64_t max_counts = given_or(options->max_counts, counts_for(machine.rate));
	return (struct table_sizes){
		.max_counts = max_counts,
		.nr_sent_stacks = power_of_two_from(max_counts),
		.max_processes = MIN(256 + 16 * nr_online, 4096),
		.max_chunks = MAX(table_bytes / (2 * KIB), 16),
		.nr_cells = table_bytes / sizeof(union chunk_cell),
		.ring_bytes = power_of_two_from(MAX(ring_bytes, machine.page_size)),
		.event_ring_bytes = nr_online <= FEW_CPUS ? 256 * KIB : 64 * KIB,
		.longest_tick_ns = MAX(max_counts / 4 * SECOND / machine.rate, SHORTEST_TICK),
	};
}
