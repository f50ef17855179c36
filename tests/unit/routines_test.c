#include "collect/routines.h"

#include "base/clock.h"
#include "check.h"

#define START (100 * SECOND)

struct fixture {
	struct control control;
	struct routines routines;
	uint64_t now;
	uint32_t last_pid;
};

static struct fixture *fresh_fixture(void)
{
	static struct fixture fixture;
	fixture = (struct fixture){ .routines = { &fixture.control, SECOND / 19 }, .now = START };
	return &fixture;
}

static struct count_key new_process(struct fixture *fixture, uint64_t cgroup_id)
{
	return (struct count_key){ { ++fixture->last_pid, 1, fixture->now }, cgroup_id, "cc1" };
}

static void run_calmly(struct fixture *fixture, unsigned nr_runs, uint64_t pause_ns)
{
	for (unsigned i = 0; i < nr_runs; i++, fixture->now += pause_ns) {
		struct count_key key = new_process(fixture, 1);
		routines_note(&fixture->routines, &key, fixture->now, false);
	}
}

static bool covers(struct fixture *fixture, uint64_t cgroup_id, uint64_t age_ns)
{
	struct count_key key = new_process(fixture, cgroup_id);
	return routines_cover(&fixture->routines, &key, fixture->now + age_ns);
}

TEST(a_program_needs_enough_runs)
{
	struct fixture *fixture = fresh_fixture();
	run_calmly(fixture, ROUTINE_RUNS, ROUTINE_TIME_NS);
	assert_false(covers(fixture, 1, 0));
	run_calmly(fixture, 1, 0);
	assert_true(covers(fixture, 1, 0));
}

TEST(a_burst_of_runs_is_not_enough)
{
	struct fixture *fixture = fresh_fixture();
	run_calmly(fixture, 100 * ROUTINE_RUNS, MILLISECOND);
	assert_false(covers(fixture, 1, 0));
}

TEST(only_young_processes_of_the_same_cgroup_are_covered)
{
	struct fixture *fixture = fresh_fixture();
	run_calmly(fixture, 2 * ROUTINE_RUNS, SECOND);
	assert_true(covers(fixture, 1, 4900 * MILLISECOND));
	assert_false(covers(fixture, 1, 5 * SECOND));
	assert_false(covers(fixture, 2, 0));
	fixture->routines.period_ns = MILLISECOND;
	assert_true(covers(fixture, 1, 490 * MILLISECOND));
	assert_false(covers(fixture, 1, 500 * MILLISECOND));
}

TEST(an_event_at_any_age_ends_the_routine)
{
	struct fixture *fixture = fresh_fixture();
	struct count_key old = new_process(fixture, 1);
	run_calmly(fixture, 2 * ROUTINE_RUNS, SECOND);
	routines_note(&fixture->routines, &old, fixture->now, true);
	assert_false(covers(fixture, 1, 0));
	run_calmly(fixture, 2 * ROUTINE_RUNS, SECOND);
	assert_true(covers(fixture, 1, 0));
}
