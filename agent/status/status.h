/* What the agent knows of itself. The loop's thread writes it, and the listener's reads it. */
#pragma once
#include "budget/state.h"
#include "collect/account.h"
#include "export/exporter.h"

/* Moments are on clock_now_ns(). */
struct progress {
	uint64_t started_ns; /* Zero until sampling runs. */
	uint64_t windows, last_window_ns, last_sample_ns, last_tick_ns;
	struct account total, last;
	struct table_use tables[NR_TABLES];
	struct budget_state budget;
	uint64_t reloads, failed_reloads;
	bool last_reload_failed;
};

struct status {
	struct exporter *exporter;
	uint64_t interval_ns, frequency;
	uint64_t launched_wall_ns;

	pthread_mutex_t lock;
	struct progress progress;
};

void status_note_start(struct status *status);
void status_note_window(struct status *status, const struct window_report *report);
void status_note_budget(struct status *status, const struct budget_state *state);
void status_note_reload(struct status *status, bool succeeded);
struct progress status_progress(struct status *status);
