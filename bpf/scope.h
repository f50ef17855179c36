/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who a task is in the agent's terms, and whether it is to be profiled. */
#pragma once
#include "bpf/cgroups.h"

#define MAX_PID_LEVELS 33

/*
 * A task's pid in the agent's namespace; 0 if it is outside. bpf_get_ns_current_pid_tgid() would
 * fail for a task in a deeper one.
 */
GLOBAL_FUNCTION __u32 visible_pid(__u64 task_address)
{
	const struct task_struct *task = (const void *)task_address;
	if (settings.pid_namespace == INITIAL_PID_NAMESPACE)
		return BPF_CORE_READ(task, pid);
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	if (!pid)
		return 0;
	__u32 deepest = BPF_CORE_READ(pid, level);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	for (__u64 level = 0; level < MAX_PID_LEVELS; level++) {
		/* Or the compiler merges the two bounds into one that older verifiers cannot
		 * follow. */
		OPAQUE(deepest);
		if (level > deepest)
			break;
		const struct upid *number =
			(const void *)(numbers + level * bpf_core_type_size(struct upid));
		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* What gettid() tells the task itself. */
INLINE_FUNCTION __u32 innermost_tid(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	__u64 level = BPF_CORE_READ(pid, level);
	const struct upid *number =
		(const void *)(numbers + level * bpf_core_type_size(struct upid));
	return BPF_CORE_READ(number, nr);
}

INLINE_FUNCTION __u64 *target_word(__u32 pid)
{
	__u32 index = pid / PIDS_PER_WORD;
	return bpf_map_lookup_elem(&target_pids, &index);
}

INLINE_FUNCTION __u32 target_shift(__u32 pid)
{
	return pid % PIDS_PER_WORD * 2;
}

INLINE_FUNCTION __u64 target_bits(__u32 pid)
{
	const __u64 *word = target_word(pid);
	return word ? *word >> target_shift(pid) & (PID_NAMED | PID_FORKED) : 0;
}

GLOBAL_FUNCTION int is_target(__u64 task, __u32 pid)
{
	if (settings.has_pid_targets && target_bits(pid))
		return true;
	for (__u32 i = 0; i < MAX_CGROUP_TARGETS && i < settings.nr_cgroup_targets; i++)
		if (is_within_cgroup(task, settings.cgroup_targets[i].hierarchy,
				     settings.cgroup_targets[i].id))
			return true;
	return !settings.has_pid_targets && !settings.nr_cgroup_targets;
}

/* Every new process passes here, which also clears what an earlier owner of its pid left. */
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	const struct task_struct *parent = (const void *)context->args[0];
	const struct task_struct *child = (const void *)context->args[1];
	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
		return 0;
	__u32 pid = visible_pid((__u64)child);
	__u64 *word = target_word(pid);
	if (!pid || !word)
		return 0;
	__u64 wanted = target_bits(visible_pid((__u64)BPF_CORE_READ(parent, group_leader)))
			       ? PID_FORKED
			       : 0;
	/* Addition is the only atomic operation that 5.10 has. */
	__sync_fetch_and_add(word, (wanted - target_bits(pid)) << target_shift(pid));
	return 0;
}
