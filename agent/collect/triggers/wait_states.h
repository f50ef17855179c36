/* The `state` label: why a thread was off its CPU. */
#pragma once
#include "bpf/wait_records.h"
#include "collect/options.h"

enum wait_state {
	STATE_RUNNABLE,
	STATE_THROTTLED,
	STATE_SLEEP,
	STATE_DISK,
	STATE_NETWORK,
	STATE_PIPE,
	STATE_LOCK,
	STATE_CONDITION,
	STATE_POLL,
	STATE_CHILD,
	STATE_STOPPED,
	STATE_KERNEL,
	STATE_OTHER,
	NR_WAIT_STATES,
};

/* Ends with NULL. */
extern const char *const wait_state_names[NR_WAIT_STATES + 1];

enum wait_state wait_state_of(union wait_facts facts);
/* If so, the names of its stack have the last word between STATE_LOCK and STATE_CONDITION. */
bool wait_is_on_futex(union wait_facts facts);
/* False if @options leave it out. @slept_through: its thread did not run at all in the window. */
bool wait_state_is_wanted(enum wait_state state, bool slept_through,
			  const struct sampling_options *options);
