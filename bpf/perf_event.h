/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The triggers for page faults and for any other perf event. The kernel runs one at a time. */
#pragma once
#include "bpf/thinning.h"

/* The start of the kernel's struct bpf_perf_event_data. */
struct overflow {
	struct user_registers interrupted;
	__u64 period;
};

/* With no @budget, the kernel keeps the event's rate steady and every overflow is taken. */
INLINE_FUNCTION void sample_overflow(struct overflow *overflow, enum profile_type type,
				     __u64 budget)
{
	walk_slot index = slot_for(type);
	struct slot *slot = slot_at(index);
	struct cpu_tally *tally = this_cpu_tally();
	if (!slot || !tally || !bpf_get_current_pid_tgid())
		return;
	__u64 scale = budget ? thin(slot, EVENT_SIZE, bpf_ktime_get_ns()) : SCALE_ONE;
	if (!scale || !begin_sample(index, type, overflow->period))
		return;
	if (budget)
		apply_scale(slot, scale, budget);
	if ((__s64)overflow->interrupted.pc < 0)
		slot->key.kernel_stack = take_kernel_stack(overflow, index, slot);
	finish_sample(index, slot, tally);
}

SEC("perf_event")
int sample_fault(struct overflow *overflow)
{
	sample_overflow(overflow, PROFILE_FAULTS, probe_settings.fault_budget);
	return 0;
}

SEC("perf_event")
int sample_event(struct overflow *overflow)
{
	sample_overflow(overflow, PROFILE_EVENT, probe_settings.event_budget);
	return 0;
}
