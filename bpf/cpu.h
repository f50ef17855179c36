/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The CPU trigger: a cpu-clock perf event on each CPU. */
#pragma once
#include "bpf/sample.h"

/* An idle CPU does its network and timer work in the idle task's name, but on another stack. */
INLINE_FUNCTION bool serves_interrupt(const struct user_registers *interrupted)
{
#if ARCH_ARM64
	__u64 sp = interrupted->numbered[ARM64_SP];
#else
	__u64 sp = interrupted->rsp;
#endif
	const struct task_struct *task = current_task();
	__u64 top = (__u64)find_user_registers(task) + bpf_core_type_size(struct pt_regs);
	return sp < (__u64)BPF_CORE_READ(task, stack) || sp > top;
}

/* The kernel's struct bpf_perf_event_data begins with the interrupted registers. */
SEC("perf_event")
int sample_cpu(struct user_registers *interrupted)
{
	struct cpu_tally *tally = this_cpu_tally();
	if (!tally)
		return 0;
	if (++tally->ticks & ((1ULL << rate_shift_in(control.round)) - 1))
		return 0;
	bool is_idle = bpf_get_current_pid_tgid() == 0 && !serves_interrupt(interrupted);
	walk_slot index = slot_for(PROFILE_CPU);
	struct slot *slot = slot_at(index);
	if (is_idle || !slot || !begin_sample(index, PROFILE_CPU, settings.period_ns))
		return 0;
	slot->value.weight <<= rate_shift_in(slot->stack.header.round);
	bool in_kernel = (__s64)interrupted->pc < 0;
	if (in_kernel)
		slot->key.kernel_stack = take_kernel_stack(interrupted, index, slot);
	finish_sample(index, slot, tally);
	return 0;
}
