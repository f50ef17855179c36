#include "schedule/duty_cycle.h"

#include <stdio.h>

#include "base/clock.h"
#include "check.h"

#define CPU TYPE_BIT(PROFILE_CPU)
#define OFFCPU TYPE_BIT(PROFILE_OFFCPU)
#define LOCK TYPE_BIT(PROFILE_LOCK)

static const struct duty_cycles cycles = {
	{ 10 * SECOND, 5 * MINUTE },
	{ [PROFILE_CPU] = { MINUTE, MINUTE }, [PROFILE_LOCK] = { SECOND, MINUTE } },
};

static const struct moment_case {
	const char *name;
	uint64_t wall_ns, lasts_ns;
	uint32_t types, resting;
} moments[] = {
	{ "all start together", 0, SECOND, CPU | OFFCPU | LOCK, 0 },
	{ "a turn ends on time", SECOND, 9 * SECOND, CPU | OFFCPU | LOCK, LOCK },
	{ "the nearest change counts", 10 * SECOND, 50 * SECOND, OFFCPU | LOCK, OFFCPU | LOCK },
	{ "a cycle repeats", 5 * MINUTE + 1, 10 * SECOND - 1, OFFCPU, 0 },
	{ "a full turn never rests", 30 * SECOND, UINT64_MAX, CPU, 0 },
};

TEST_EACH(knows_what_rests, const struct moment_case *row, moments)
{
	uint64_t lasts_ns;
	assert_int_equal(duty_resting(&cycles, row->types, 0, row->wall_ns, &lasts_ns),
			 row->resting);
	assert_int_equal(lasts_ns, row->lasts_ns);
}

TEST(a_fleet_takes_turns)
{
	for (uint64_t wall_ns = 0; wall_ns < 5 * MINUTE; wall_ns += 10 * SECOND) {
		unsigned running = 0;
		for (int host = 0; host < 3000; host++) {
			char name[32];
			uint64_t lasts_ns;
			(void)snprintf(name, sizeof(name), "web-%d", host);
			running += !duty_resting(&cycles, OFFCPU, duty_offset_for(name), wall_ns,
						 &lasts_ns);
		}
		assert_in_range(running, 60, 140);
	}
}
