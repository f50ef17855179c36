#include "store/age_clock.h"

#include "base/clock.h"
#include "base/macros.h"

/* A longer pause between windows may be a leap of the clock. */
#define MAX_PAUSE (10 * MINUTE)

void age_clock_advance(struct age_clock *clock, uint64_t start_ns, uint64_t end_ns,
		       uint64_t patience_ns)
{
	if (end_ns < clock->wall_ns) {
		clock->doubted_ns -= MIN(clock->doubted_ns, clock->wall_ns - end_ns);
	} else if (clock->wall_ns) {
		uint64_t step = end_ns - clock->wall_ns, length = end_ns - start_ns;
		bool is_leap = step > length + MAX_PAUSE;
		clock->doubted_ns += is_leap ? step - length : 0;
		clock->held_ns += is_leap ? length : step;
	}
	clock->wall_ns = end_ns;
	if (!clock->doubted_ns || clock->held_ns > patience_ns)
		clock->doubted_ns = clock->held_ns = 0;
}
