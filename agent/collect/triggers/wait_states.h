/* The `state` label: why a thread was off its CPU. */
#pragma once
#include "bpf/wait_records.h"
#include "collect/options.h"
#include "profile/profile.h"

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
/* The same once the stack has names: some locks look like any other futex to the kernel. */
enum wait_state wait_state_by_names(enum wait_state state, const struct profile *profile,
				    uint32_t stack);
/* False if @options leave it out. @slept_through: its thread did not run at all in the window. */
bool wait_state_is_wanted(enum wait_state state, bool slept_through,
			  const struct sampling_options *options);
