/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The trigger for system calls. A call is sampled as it returns, when its time is known. */
#pragma once
#include "bpf/calling.h"
#include "bpf/thinning.h"

struct calling_thread {
	__u64 started_ns; /* Zero between calls. */
	__u64 tag;
	/* Whether it is a target is asked once a round, and after an exec. */
	__u64 exec_count;
	__u32 asked_round, is_wanted;
};

MAP(calling_threads, BPF_MAP_TYPE_HASH, __u32, struct calling_thread, 0);

INLINE_FUNCTION struct calling_thread *find_calling_thread(void)
{
	__u32 thread = bpf_get_current_pid_tgid();
	return bpf_map_lookup_elem(&calling_threads, &thread);
}

GLOBAL_FUNCTION int review_calling_thread(__u64 exec_count)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct calling_thread fresh = { .exec_count = exec_count, .asked_round = control.round };
	fresh.is_wanted = may_be_wanted(slot_for(PROFILE_SYSCALL), PROFILE_SYSCALL);
	if (bpf_map_update_elem(&calling_threads, &thread, &fresh, BPF_ANY) && fresh.is_wanted)
		count_untracked(PROFILE_SYSCALL);
	return 0;
}

SEC("tp_btf/sys_enter")
int start_syscall(struct syscall_event *event)
{
	const struct task_struct *task = current_task();
	__u64 exec_count = BPF_CORE_READ(task, self_exec_id);
	struct calling_thread *thread = find_calling_thread();
	if (!thread || thread->asked_round != control.round || thread->exec_count != exec_count) {
		review_calling_thread(exec_count);
		thread = find_calling_thread();
	}
	if (!thread || !thread->is_wanted)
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
	return 0;
}
