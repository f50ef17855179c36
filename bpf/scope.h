/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Who a task is in the agent's terms, and whether it is to be profiled. */
#pragma once
#include "bpf/cgroups.h"

INLINE_FUNCTION const struct upid *pid_at_level(const struct pid *pid, __u64 level)
{
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	return (const void *)(numbers + level * bpf_core_type_size(struct upid));
}

/*
 * A task's pid in the agent's namespace; 0 if it is outside. bpf_get_ns_current_pid_tgid() would
 * fail for a task in a deeper one.
 */
GLOBAL_FUNCTION __u32 visible_pid(__u64 task_address)
{
	const struct task_struct *task = (const void *)task_address;
	__u32 level = control.own_pid_level;
	if (!level)
		return BPF_CORE_READ(task, pid);
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	if (!pid || BPF_CORE_READ(pid, level) < level)
		return 0;
	const struct upid *number = pid_at_level(pid, level);
	if ((__u64)BPF_CORE_READ(number, ns) != control.own_pid_namespace)
		return 0;
	return BPF_CORE_READ(number, nr);
}

/* What gettid() tells the task itself. */
INLINE_FUNCTION __u32 innermost_tid(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *number = pid_at_level(pid, BPF_CORE_READ(pid, level));
	return BPF_CORE_READ(number, nr);
}

/* Notes the agent's PID namespace and cgroup. Never attached: the agent runs it once, first. */
SEC("raw_tp")
int find_own_place(void *context)
{
	const struct task_struct *task = current_task();
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	control.own_pid_level = BPF_CORE_READ(pid, level);
	const struct upid *number = pid_at_level(pid, control.own_pid_level);
	control.own_pid_namespace = (__u64)BPF_CORE_READ(number, ns);
	__u64 id = 0;
	workload_cgroup((__u64)task, &id);
	control.own_cgroup_id = id;
	return 0;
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
