/*
 * The time by which history ages: the wall time of the windows, but a leap forward counts only once
 * the clock has run on from there for a while. So a clock that is briefly years ahead erases
 * nothing.
 */
#pragma once
#include "store/database.h"

struct age_clock {
	uint64_t wall_ns;    /* The end of the last window; 0 before the first. */
	uint64_t doubted_ns; /* How much of it is not believed yet, */
	uint64_t held_ns;    /* and for how long that has been so. */
};

void age_clock_advance(struct age_clock *clock, uint64_t start_ns, uint64_t end_ns,
		       uint64_t patience_ns);

/* So that a restart does not turn doubt into belief. */
void age_clock_save(const struct age_clock *clock, struct database *database);
struct age_clock age_clock_load(struct database *database);

static inline uint64_t age_clock_now(const struct age_clock *clock)
{
	return clock->wall_ns - clock->doubted_ns;
}
