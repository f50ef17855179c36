/* Signals as events on the loop. */
#pragma once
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
