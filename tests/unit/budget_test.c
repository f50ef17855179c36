#include <fcntl.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "binary/indexer/room.h"
#include "budget/limits.h"
#include "check.h"

#define STEP (10 * SECOND)
#define STEPS_IN_AN_HOUR 360

static const struct budget_host two_cpus = { 2, 8 * MIB, UINT64_MAX, 19, STEP, 38 };

/* What an agent would use: some of it whatever the rate, and the rest in proportion. */
struct load {
	double fixed_cores, rate_cores, lines_cores;
	uint64_t fixed_mib, rate_mib, cache_mib;
};

struct agent {
	struct budget_policy policy;
	struct budget_reading reading;
	struct economy economy;
	unsigned next_shift, nr_changes;
};

static void set_budgets(struct agent *agent, uint64_t memory_bytes, uint64_t cpu_ppm)
{
	struct budget_options options = { memory_bytes, cpu_ppm };
	budget_policy_set_limits(&agent->policy, budget_limits_for(&options, &two_cpus),
				 agent->reading);
}

static struct agent agent_with(uint64_t memory_bytes, uint64_t cpu_ppm)
{
	struct agent agent = { .reading.now_ns = HOUR };
	set_budgets(&agent, memory_bytes, cpu_ppm);
	return agent;
}

/* Returns the mean use of CPUs. As in the collector, a new rate comes one window late. */
static double run(struct agent *agent, struct load load, unsigned nr_steps)
{
	struct budget_reading *reading = &agent->reading;
	uint64_t before_ns = reading->cpu_ns;
	for (unsigned i = 0; i < nr_steps; i++) {
		struct economy was = agent->economy;
		reading->rate_shift = agent->next_shift;
		agent->next_shift = was.rate_shift;
		double cores = load.fixed_cores + load.rate_cores / (1 << reading->rate_shift) +
			       (was.postpones_lines ? 0 : load.lines_cores);
		reading->now_ns += STEP;
		reading->cpu_ns += (uint64_t)(cores * STEP);
		reading->memory_bytes = MIB * (load.fixed_mib + (was.evicts ? 0 : load.cache_mib) +
					       (load.rate_mib >> reading->rate_shift));
		struct economy now = agent->economy = budget_policy_look(&agent->policy, *reading);
		agent->nr_changes += now.evicts != was.evicts || now.rate_shift != was.rate_shift ||
				     now.postpones_lines != was.postpones_lines;
	}
	return (double)(reading->cpu_ns - before_ns) / (double)(nr_steps * STEP);
}

static const struct load calm = { 0.001, .fixed_mib = 20 };

/* With 100 MiB, and 1% of two CPUs. */
static const struct measure_case {
	const char *name;
	struct load load;
	struct economy economy;
	bool is_beaten;
} measures[] = {
	{ "just below both", { 0.019, .fixed_mib = 74 } },
	{ "caches go first", { .fixed_mib = 70, .cache_mib = 15 }, { true } },
	{ "then lines, but not yet the rate", { .fixed_mib = 60, .rate_mib = 25 }, { true, true } },
	{ "then the rate", { .fixed_mib = 65, .rate_mib = 80 }, { true, true, 2 } },
	{ "memory that nothing frees", { .fixed_mib = 110 }, { true, true, 4 }, true },
	{ "CPU time spares the caches", { 0.015, .lines_cores = 0.1 }, { false, true } },
	{ "no more halvings than needed", { 0.002, 0.06 }, { false, true, 2 } },
	{ "CPU time that nothing saves", { 0.03 }, { false, true, 4 }, true },
};

TEST_EACH(gives_up_the_least_and_takes_it_back, const struct measure_case *row, measures)
{
	struct agent agent = agent_with(100 * MIB, 10000);
	run(&agent, row->load, 30);
	assert_int_equal(agent.economy.evicts, row->economy.evicts);
	assert_int_equal(agent.economy.postpones_lines, row->economy.postpones_lines);
	assert_int_equal(agent.economy.rate_shift, row->economy.rate_shift);
	assert_int_equal(budget_policy_is_beaten(&agent.policy), row->is_beaten);

	run(&agent, calm, 80);
	assert_false(agent.economy.evicts || agent.economy.postpones_lines);
	assert_int_equal(agent.economy.rate_shift, 0);
}

TEST(any_load_that_can_be_kept_to_the_cpu_budget_is_and_seldom_flaps)
{
	uint64_t seed = 1;
	for (int trial = 0; trial < 300; trial++) {
		struct load load = { (double)(check_random(&seed) % 100) * 1e-4,
				     (double)(check_random(&seed) % 100) * 1e-3,
				     (double)(check_random(&seed) % 100) * 1e-3 };
		struct agent agent = agent_with(BUDGET_OFF, 10000);
		run(&agent, load, STEPS_IN_AN_HOUR);
		agent.nr_changes = 0;
		assert_true(run(&agent, load, 10 * STEPS_IN_AN_HOUR) < 1.01 * 0.02);
		assert_in_range(agent.nr_changes, 0, 10 * 8);
	}
}

TEST(memory_that_comes_back_with_the_caches_is_tried_ever_more_seldom)
{
	struct agent agent = agent_with(100 * MIB, BUDGET_OFF);
	struct load load = { .fixed_mib = 50, .cache_mib = 30 };
	run(&agent, load, 2 * STEPS_IN_AN_HOUR);
	agent.nr_changes = 0;
	run(&agent, load, STEPS_IN_AN_HOUR);
	assert_in_range(agent.nr_changes, 1, 4);
}

TEST(the_defaults_leave_a_cold_start_alone)
{
	struct agent agent = agent_with(BUDGET_AUTO, BUDGET_AUTO);
	run(&agent, (struct load){ 0.5, .fixed_mib = 100 }, 6);
	run(&agent, calm, 6);
	assert_int_equal(agent.nr_changes, 0);
	run(&agent, (struct load){ 0.5 }, 6);
	assert_true(agent.economy.postpones_lines);
}

static const struct reload_case {
	const char *name;
	uint64_t memory_mib, cpu_ppm;
	struct economy economy;
} reloads[] = {
	{ "more memory leaves the debt of CPU time", 200, 10000, { false, true } },
	{ "more CPU time leaves the caches evicted", 100, 100000, { true } },
	{ "more of both", 200, 100000 },
};

TEST_EACH(a_new_budget_leaves_the_other_as_it_stands, const struct reload_case *row, reloads)
{
	struct agent agent = agent_with(100 * MIB, 10000);
	struct load load = { 0.015, .lines_cores = 0.1, .fixed_mib = 70, .cache_mib = 15 };
	run(&agent, load, 5);
	assert_true(agent.economy.evicts && agent.economy.postpones_lines);

	set_budgets(&agent, row->memory_mib * MIB, row->cpu_ppm);
	run(&agent, load, 1);
	assert_int_equal(agent.economy.evicts, row->economy.evicts);
	assert_int_equal(agent.economy.postpones_lines, row->economy.postpones_lines);
}

TEST(off_is_off)
{
	struct agent agent = agent_with(BUDGET_OFF, BUDGET_OFF);
	run(&agent, (struct load){ 2, .fixed_mib = 100000 }, 100);
	assert_int_equal(agent.nr_changes, 0);
	assert_false(budget_policy_is_beaten(&agent.policy));
}

static const struct default_case {
	const char *name;
	struct budget_host host;
	uint64_t mib, millicores, max_rate_shift;
} defaults[] = {
	{ "two CPUs", { 2, 8 * MIB, UINT64_MAX, 19, STEP, 38 }, 272, 24, 4 },
	{ "256 CPUs", { 256, 100 * MIB, UINT64_MAX, 19, STEP, 4864 }, 456, 3047, 4 },
	{ "a high rate", { 2, 40 * MIB, UINT64_MAX, 4999, STEP, 9998 }, 336, 1020, 10 },
	{ "a small container", { 2, 8 * MIB, 128 * MIB, 1, STEP, 2 }, 96, 21, 0 },
};

TEST_EACH(the_defaults_follow_the_host, const struct default_case *row, defaults)
{
	struct budget_limits limits = budget_limits_for(&(struct budget_options){ 0 }, &row->host);
	assert_int_equal(limits.memory_bytes, row->mib * MIB);
	assert_int_equal(limits.cores * 1000, row->millicores);
	assert_int_equal(limits.max_rate_shift, row->max_rate_shift);
}

static void write_limit(const char *folder, const char *name, const char *text)
{
	CLEANUP(memory_drop) char *path = must_format("%s/%s", check_scratch_dir(), folder);
	assert_int_equal(file_make_dirs(path, 0700), 0);
	CLEANUP(fd_drop) int dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	assert_int_equal(file_replace(dir_fd, name, 0600, text, strlen(text)), 0);
}

TEST(the_lowest_limit_above_us_counts_in_either_cgroup_version)
{
	write_limit("slice", "memory.max", "5000\n");
	write_limit("slice/wick.service", "memory.max", "max\n");
	write_limit("memory", "memory.limit_in_bytes", "7000\n");
	const char *root = check_scratch_dir();
	assert_int_equal(cgroup_memory_limit(root, "0::/slice/wick.service\n"), 5000);
	assert_int_equal(cgroup_memory_limit(root, "5:cpu:/slice\n4:memory:/docker/ab\n0::/\n"),
			 7000);
	assert_int_equal(cgroup_memory_limit(root, "0::/\n"), UINT64_MAX);
	assert_int_equal(cgroup_memory_limit(root, "nonsense"), UINT64_MAX);
}

TEST(of_children_that_outgrow_their_room_only_the_largest_gives_way)
{
	struct room_place small = { 10 }, large = { 10 };
	room_resize(100);
	room_enter(&small, 20);
	room_enter(&large, 20);
	assert_int_equal(room_note(&large, 60, 20), ROOM_FITS);
	assert_int_equal(room_note(&small, 30, 20), ROOM_FITS);
	assert_int_equal(room_use().children_bytes, 90);
	assert_int_equal(room_note(&large, 60, 20), ROOM_CROWDED);
	/* The other may take long to end, and must not shield this one meanwhile. */
	assert_int_equal(room_note(&small, 50, 20), ROOM_FITS);
	assert_int_equal(room_note(&small, 50, 55), ROOM_TOO_SMALL);
	room_leave(&small);
	room_leave(&large);
	assert_int_equal(room_use().children_bytes, 0);
	assert_int_equal(room_use().nr_stopped, 2);
}
