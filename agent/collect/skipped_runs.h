/* The kernel skips a tracepoint's program while another run of it is under way on that CPU. */
#pragma once
#include "collect/account.h"

struct bpf_object;

/* As of the last reading, by type. The last is for the programs that belong to no type. */
struct skipped_runs {
	uint64_t counts[NR_PROFILE_TYPES + 1];
};

/* Adds to @report what has been skipped since @last, which it brings up to date. */
void skipped_runs_take(const struct bpf_object *object, struct skipped_runs *last,
		       struct window_report *report);
