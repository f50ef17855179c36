#include "store/age_clock.h"

#include "base/cleanup.h"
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

void age_clock_save(const struct age_clock *clock, struct database *database)
{
	database_run(database, "REPLACE INTO clock VALUES (1, ?, ?, ?)",
		     PARAMETERS(NUMBER(clock->wall_ns), NUMBER(clock->doubted_ns),
				NUMBER(clock->held_ns)));
}

struct age_clock age_clock_load(struct database *database)
{
	CLEANUP(rows_drop)
	struct rows rows = database_select(
		database,
		"SELECT wall_ns, doubted_ns, held_ns FROM clock WHERE doubted_ns BETWEEN 0 AND wall_ns",
		NULL);
	if (!rows_next(&rows))
		return (struct age_clock){ 0 };
	return (struct age_clock){ rows_number(&rows, 0), rows_number(&rows, 1),
				   rows_number(&rows, 2) };
}
