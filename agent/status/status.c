#include "status/status.h"

#include <string.h>

#include "base/clock.h"

void status_note_start(struct status *status)
{
	pthread_mutex_lock(&status->lock);
	status->progress.started_ns = clock_now_ns();
	pthread_mutex_unlock(&status->lock);
}

void status_note_window(struct status *status, const struct window_report *report)
{
	struct progress *progress = &status->progress;
	pthread_mutex_lock(&status->lock);
	progress->windows++;
	progress->last_window_ns = clock_now_ns();
	bool rests = report->profile && !report->running_types;
	if (report->account.taken || rests)
		progress->last_sample_ns = progress->last_window_ns;
	bool needs_no_ticks = report->profile && !report->types[PROFILE_CPU].profile &&
			      !report->types[PROFILE_WALL].profile;
	if (report->account.ticks || needs_no_ticks)
		progress->last_tick_ns = progress->last_window_ns;
	progress->last = report->account;
	account_add(&progress->total, &report->account);
	memcpy(progress->tables, report->tables, sizeof(progress->tables));
	pthread_mutex_unlock(&status->lock);
}

void status_note_budget(struct status *status, const struct budget_state *state)
{
	pthread_mutex_lock(&status->lock);
	status->progress.budget = *state;
	pthread_mutex_unlock(&status->lock);
}

void status_note_reload(struct status *status, bool succeeded)
{
	pthread_mutex_lock(&status->lock);
	status->progress.reloads++;
	status->progress.failed_reloads += !succeeded;
	status->progress.last_reload_failed = !succeeded;
	pthread_mutex_unlock(&status->lock);
}

struct progress status_progress(struct status *status)
{
	pthread_mutex_lock(&status->lock);
	struct progress copy = status->progress;
	pthread_mutex_unlock(&status->lock);
	return copy;
}
