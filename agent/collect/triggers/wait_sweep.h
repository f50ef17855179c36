/* Counts, at the end of a window, the waits that are still going on. See bpf/wait_sweep.h. */
#pragma once
#include "collect/trigger.h"
#include "collect/window.h"

struct wait_sweep;

/* Borrows @context. Returns 0 or -errno. */
int wait_sweep_new(const struct trigger_context *context, struct wait_sweep **ret);
void wait_sweep_free(struct wait_sweep *sweep);

/* Starts the clock for threads that are waiting already. */
void wait_sweep_adopt(struct wait_sweep *sweep);

/*
 * Only while it is idle. The round's window is held back until the stacks have been read. A wait of
 * less than a period is left to the next window, unless there will be none.
 */
void wait_sweep_start(struct wait_sweep *sweep, const struct drained_round *round, bool is_last);
bool wait_sweep_is_idle(const struct wait_sweep *sweep);
/* Counts what is left for @window, with as much of each stack as is known. */
void wait_sweep_give_up(struct wait_sweep *sweep, const struct window *window);
