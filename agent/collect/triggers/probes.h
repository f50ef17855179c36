/* The triggers for locks, system calls, page faults, the heap and perf events. */
#pragma once
#include "bpf/probe_records.h"
#include "collect/sampler.h"
#include "collect/trigger.h"
#include "labels/policy.h"
#include "profile/profile.h"

#include <sampler.skel.h>

/* For the ring: thinning lets a burst through before it settles. */
#define CALL_RATE 128

extern const struct trigger lock_trigger, holder_trigger, syscall_trigger, faults_trigger,
	heap_trigger, event_trigger;

/* The entries of a table with one for each thread. */
uint32_t thread_table_size(const struct trigger_context *context);
/* Sets how many waits and calls are sampled. */
void set_call_budget(const struct trigger_context *context);
/* Gives a finished window's waits or calls the period that their weights show. */
void state_call_period(struct window *window, enum profile_type type);
/* For a table with keys of up to 16 bytes. */
void empty_table(int fd);

/* Whether a rule with no selector asks for @type, and no filter stands in the way. */
bool is_for_every_target(const struct trigger_context *context, enum profile_type type);
/* Returns 0, or -EINVAL after a message if a type that needs targets would have none. */
int require_targets(const struct sampling_options *options, const struct label_policy *policy);
