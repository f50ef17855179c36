#include "status/health.h"

#include <string.h>

#include "base/clock.h"
#include "check.h"

static const struct silence_case {
	const char *name;
	uint64_t interval_ns, frequency, quiet_ns, ticks;
	enum stage_state state;
	const char *detail;
} silences[] = {
	{ "idle targets", SECOND, 19, 5 * SECOND, 38, STAGE_DEGRADED, "idle" },
	{ "no ticks", SECOND, 19, 5 * SECOND, 0, STAGE_FAILING, "no timer tick" },
	{ "windows shorter than a tick", 100 * MILLISECOND, 1, SECOND, 0, STAGE_DEGRADED, "idle" },
};

TEST_EACH(tells_why_there_are_no_samples, const struct silence_case *row, silences)
{
	struct exporter exporter = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct status status = { &exporter, row->interval_ns, row->frequency,
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	status_note_window(&status, &(struct window_report){ .account.ticks = row->ticks });
	uint64_t now = status.progress.last_window_ns;
	status.progress.started_ns = now - row->quiet_ns;
	CLEANUP(health_drop) struct health health = health_judge(&status, now);
	assert_int_equal(health.stages.items[0].state, row->state);
	assert_non_null(strstr(health.stages.items[0].detail, row->detail));
	assert_true(health.live);
}
