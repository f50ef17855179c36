/* The `state` label: why a thread was off its CPU. */
#pragma once
#include "bpf/wait_records.h"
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
/* Whether a thread that has nothing to do would be in this state. */
bool wait_state_may_be_idle(enum wait_state state);
