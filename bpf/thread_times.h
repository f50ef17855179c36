/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The scheduler's own totals for each thread in scope: when the agent asks, and as it ends. */
#pragma once
#include "bpf/scope.h"
#include "bpf/wait_facts.h"

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 8192);
	__uint(value_size, sizeof(struct thread_time));
} ended_threads SEC(".maps");

INLINE_FUNCTION bool read_thread_time(__u64 address, struct thread_time *out)
{
	const struct task_struct *task = (const void *)address;
	const struct task_struct___scheduled *scheduled = (const void *)address;
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	out->pid = visible_pid((__u64)leader);
	if (!out->pid || BPF_CORE_READ(task, flags) & PF_KTHREAD || !is_target(address, out->pid))
		return false;
	out->tid = BPF_CORE_READ(task, pid);
	out->started_ns = BPF_CORE_READ(task, start_time);
	out->elapsed_ns = bpf_ktime_get_ns() - out->started_ns;
	out->running_ns = BPF_CORE_READ(scheduled, se.sum_exec_runtime);
	if (bpf_core_field_exists(scheduled->sched_info))
		out->runnable_ns = BPF_CORE_READ(scheduled, sched_info.run_delay);
	bpf_core_read_str(out->process_name, THREAD_NAME_SIZE, &leader->comm);
	return true;
}

SEC("raw_tp/sched_process_exit")
int time_ending_thread(void *context)
{
	struct thread_time time = { 0 };
	if (read_thread_time(bpf_get_current_task(), &time))
		bpf_map_push_elem(&ended_threads, &time, 0);
	return 0;
}

SEC("iter/task")
int time_threads(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;
	if (!task || task->flags & PF_EXITING)
		return 0;
	/* A copy is a number, which a global function may take. */
	__u64 address = 0;
	bpf_probe_read_kernel(&address, sizeof(address), (const void *)&task);
	struct thread_time time = { 0 };
	if (read_thread_time(address, &time))
		bpf_seq_write(context->meta->seq, &time, sizeof(time));
	return 0;
}
