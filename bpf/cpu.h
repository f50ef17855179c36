/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The CPU trigger: a cpu-clock perf event on each CPU. */
#pragma once
#include "bpf/sample.h"

INLINE_FUNCTION bool is_on_idle_stack(const struct cpu_tally *tally,
				      const struct user_registers *interrupted)
{
#if ARCH_ARM64
	__u64 sp = interrupted->numbered[ARM64_SP];
#else
	__u64 sp = interrupted->rsp;
#endif
	return sp >= tally->idle_stack_bottom && sp < tally->idle_stack_top;
}

/*
 * An idle CPU does its network and timer work in the idle task's name, but on another stack. The
 * task's own never moves, so it is looked up once.
 */
INLINE_FUNCTION bool is_idle(struct cpu_tally *tally, const struct user_registers *interrupted)
{
	if (!tally->idle_stack_top && bpf_get_current_pid_tgid() == 0) {
		const struct task_struct *task = current_task();
		tally->idle_stack_bottom = (__u64)BPF_CORE_READ(task, stack);
		tally->idle_stack_top =
			(__u64)find_user_registers(task) + bpf_core_type_size(struct pt_regs);
	}
	return is_on_idle_stack(tally, interrupted);
}

/* The kernel's struct bpf_perf_event_data begins with the interrupted registers. */
SEC("perf_event")
int sample_cpu(struct user_registers *interrupted)
{
	struct cpu_tally *tally = this_cpu_tally();
	if (!tally)
		return 0;
	tally->ticks++;
	bool in_kernel = (__s64)interrupted->pc < 0;
	if ((in_kernel && is_idle(tally, interrupted)) ||
	    tally->ticks & ((1ULL << rate_shift_in(control.round)) - 1))
		return 0;
	walk_slot index = slot_for(PROFILE_CPU);
	struct slot *slot = slot_at(index);
	if (!slot || !begin_sample(index, PROFILE_CPU, settings.period_ns))
		return 0;
	slot->value.weight <<= rate_shift_in(slot->stack.header.round);
	if (in_kernel)
		slot->key.kernel_stack = take_kernel_stack(interrupted, index, slot);
	finish_sample(index, slot, tally);
	return 0;
}
