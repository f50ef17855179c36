/* Signals as events on the loop. */
#pragma once
#include <signal.h>
#include <sys/signalfd.h>

#include "base/loop.h"

struct signals;

/* Blocks @numbers, which end with 0, and calls @handle for each one that arrives. */
int signals_new(struct loop *loop, const int *numbers,
		void (*handle)(void *context, const struct signalfd_siginfo *signal), void *context,
		struct signals **ret);
/* The signals stay blocked. */
void signals_free(struct signals *signals);
DEFINE_DROP(signals)

/* Blocked signals end the process from now on, except those that have come already. */
void signals_make_fatal(sigset_t *ret_blocked);
