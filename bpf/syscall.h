/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The trigger for system calls. A call is sampled as it returns, when its time is known. */
#pragma once
#include "bpf/calling.h"
#include "bpf/thinning.h"

#define NR_BYSTANDERS 16384

struct calling_thread {
	__u64 started_ns; /* Zero between calls. */
	__u64 tag;
	__u64 mark;
};

MAP(calling_threads, BPF_MAP_TYPE_HASH, __u32, struct calling_thread, 0);
/* The marks of threads that are no targets, which must not use up the room of those that are. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, NR_BYSTANDERS);
	__type(key, __u32);
	__type(value, __u64);
} bystanders SEC(".maps");

INLINE_FUNCTION struct calling_thread *find_calling_thread(void)
{
	__u32 thread = bpf_get_current_pid_tgid();
	return bpf_map_lookup_elem(&calling_threads, &thread);
}

INLINE_FUNCTION __u64 *find_bystander(void)
{
	__u32 place = bpf_get_current_pid_tgid() % NR_BYSTANDERS;
	return bpf_map_lookup_elem(&bystanders, &place);
}

/* Whether a thread is a target is asked when this changes: once a round, and after an exec. */
INLINE_FUNCTION __u64 caller_mark(void)
{
	const struct task_struct *task = current_task();
	__u64 exec_count = BPF_CORE_READ(task, self_exec_id);
	return hash_mix(hash_pair(bpf_get_current_pid_tgid(), control.round), exec_count);
}

GLOBAL_FUNCTION int review_calling_thread(__u64 mark)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct calling_thread fresh = { .mark = mark };
	__u64 *bystander = find_bystander();
	if (may_be_wanted(slot_for(PROFILE_SYSCALL), PROFILE_SYSCALL)) {
		if (bpf_map_update_elem(&calling_threads, &thread, &fresh, BPF_ANY))
			count_untracked(PROFILE_SYSCALL);
	} else if (bystander) {
		*bystander = mark;
		if (find_calling_thread())
			bpf_map_delete_elem(&calling_threads, &thread);
	}
	return 0;
}

SEC("tp_btf/sys_enter")
int start_syscall(struct syscall_event *event)
{
	__u64 mark = caller_mark();
	const __u64 *bystander = find_bystander();
	if (bystander && *bystander == mark)
		return 0;
	struct calling_thread *thread = find_calling_thread();
	if (!thread || thread->mark != mark) {
		review_calling_thread(mark);
		thread = find_calling_thread();
	}
	if (!thread)
		return 0;
	thread->tag =
		(__u32)event->number_or_result | (IS_32_BIT(event->user) ? SYSCALL_32_BIT : 0);
	thread->started_ns = bpf_ktime_get_ns();
	return 0;
}

GLOBAL_FUNCTION int begin_syscall_sample(walk_slot index)
{
	struct calling_thread *thread = find_calling_thread();
	if (!thread || !thread->started_ns)
		return false;
	__u64 now = bpf_ktime_get_ns(), ns = now - thread->started_ns;
	thread->started_ns = 0;
	return begin_timed_sample(index, PROFILE_SYSCALL, ns, now, thread->tag);
}

SEC("tp_btf/sys_exit")
int sample_syscall(struct syscall_event *event)
{
	walk_slot index = slot_for(PROFILE_SYSCALL);
	if (begin_syscall_sample(index))
		finish_claimed_sample(index);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int forget_caller(void *context)
{
	__u32 thread = bpf_get_current_pid_tgid();
	bpf_map_delete_elem(&calling_threads, &thread);
	__u64 *bystander = find_bystander();
	if (bystander)
		*bystander = 0;
	return 0;
}
