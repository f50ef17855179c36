#include "collect/sizing.h"

#include "bpf/records.h"
#include "check.h"

#define MAX_CPUS 1024

static const struct sampling_options nothing_given;
static const uint64_t frequencies[] = { 1, 19, 99, 999 };

static struct table_sizes sizes_on(uint64_t nr_cpus, uint64_t frequency, uint64_t page_size)
{
	return table_sizes_for(&nothing_given,
			       (struct machine){ nr_cpus, page_size, nr_cpus * frequency });
}

/* Without the kernel's overhead for each entry. */
static uint64_t total_bytes(struct table_sizes sizes, uint64_t nr_cpus)
{
	return 2 * (sizeof(struct count_key) + sizeof(struct count_value)) * sizes.max_counts +
	       sizeof(uint64_t) * sizes.nr_sent_stacks +
	       sizeof(struct hot_process) * sizes.max_processes +
	       sizeof(union chunk_cell) * sizes.nr_cells + sizes.ring_bytes +
	       nr_cpus * sizes.event_ring_bytes;
}

static bool is_power_of_two(uint64_t value)
{
	return __builtin_popcountll(value) == 1;
}

TEST(the_kernel_accepts_every_ring)
{
	for (uint64_t page_size = 4 * KIB; page_size <= 64 * KIB; page_size *= 4)
		for (uint64_t nr_cpus = 1; nr_cpus <= MAX_CPUS; nr_cpus++) {
			struct table_sizes sizes = sizes_on(nr_cpus, 19, page_size);
			assert_true(is_power_of_two(sizes.ring_bytes));
			assert_true(is_power_of_two(sizes.event_ring_bytes));
			assert_true(is_power_of_two(sizes.nr_sent_stacks));
			assert_true(MIN(sizes.ring_bytes, sizes.event_ring_bytes) >= page_size);
		}
}

TEST(counts_cannot_fill_between_two_ticks)
{
	for (size_t i = 0; i < ARRAY_LEN(frequencies); i++)
		for (uint64_t nr_cpus = 1; nr_cpus <= MAX_CPUS; nr_cpus++) {
			struct table_sizes sizes = sizes_on(nr_cpus, frequencies[i], 4 * KIB);
			uint64_t samples =
				nr_cpus * frequencies[i] * sizes.longest_tick_ns / SECOND;
			assert_in_range(samples, 1, sizes.max_counts / 4);
			assert_true(sizes.longest_tick_ns >= SHORTEST_TICK);
		}
}

TEST(every_cpu_can_run_a_hot_process_and_miss_at_once)
{
	for (uint64_t nr_cpus = 1; nr_cpus <= MAX_CPUS; nr_cpus++) {
		struct table_sizes sizes = sizes_on(nr_cpus, 19, 4 * KIB);
		assert_true(sizes.max_processes >= 4 * nr_cpus);
		assert_true(sizes.ring_bytes >= nr_cpus * 32 * KIB);
	}
}

TEST(tables_grow_with_the_machine_and_no_faster)
{
	for (size_t i = 0; i < ARRAY_LEN(frequencies); i++) {
		struct table_sizes smaller = sizes_on(1, frequencies[i], 4 * KIB);
		uint64_t on_one = total_bytes(smaller, 1);
		for (uint64_t nr_cpus = 2; nr_cpus <= MAX_CPUS; nr_cpus++) {
			struct table_sizes sizes = sizes_on(nr_cpus, frequencies[i], 4 * KIB);
			assert_true(sizes.max_counts >= smaller.max_counts);
			assert_true(sizes.max_processes >= smaller.max_processes);
			assert_true(sizes.nr_cells >= smaller.nr_cells);
			assert_true(sizes.ring_bytes >= smaller.ring_bytes);
			assert_true(total_bytes(sizes, nr_cpus) <= nr_cpus * on_one);
			smaller = sizes;
		}
	}
	assert_in_range(total_bytes(sizes_on(2, 19, 4 * KIB), 2), 4 * MIB, 8 * MIB);
	assert_in_range(total_bytes(sizes_on(MAX_CPUS, 19, 4 * KIB), MAX_CPUS), 64 * MIB,
			128 * MIB);
}

TEST(given_sizes_are_kept)
{
	struct sampling_options given = { .table_bytes = MIB,
					  .ring_bytes = 3 * MIB,
					  .max_counts = 100 };
	struct table_sizes sizes = table_sizes_for(&given, (struct machine){ 64, 4 * KIB, 1216 });
	assert_int_equal(sizes.nr_cells, MIB / sizeof(union chunk_cell));
	assert_int_equal(sizes.ring_bytes, 4 * MIB);
	assert_int_equal(sizes.max_counts, 100);
}
