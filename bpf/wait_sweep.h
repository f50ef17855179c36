/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Waits that are still going on at the end of a window. The iterator lists them, the agent copies
 * their user stacks, and it then claims each one's time so far, unless the wait has ended meanwhile
 * and was counted as any other.
 */
#pragma once
#include "bpf/offcpu.h"

MAP(waiting_thread, BPF_MAP_TYPE_ARRAY, __u32, struct waiting_thread, 0); /* Scratch. */

/* One that was waiting before the agent started does so, for our purposes, from now on. */
INLINE_FUNCTION void adopt_thread(const struct task_struct *task, __u64 now)
{
	const struct task_struct___scheduled *scheduled = (const void *)task;
	__u32 state = state_of(task);
	if (state & TASK_DEAD || (bpf_core_field_exists(scheduled->on_cpu) &&
				  BPF_CORE_READ_BITFIELD_PROBED(scheduled, on_cpu)))
		return;
	struct thread_wait thread = { .point_ns = random_point() };
	note_leaving(&thread, task, state, now);
	__u64 address = (__u64)task;
	bpf_map_update_elem(&thread_waits, &address, &thread, BPF_NOEXIST);
}

INLINE_FUNCTION enum wait_kind present_kind(const struct thread_wait *thread,
					    const struct task_struct *task)
{
	bool is_throttled = THROTTLES_QUEUES && cpu_queue_of(task)->throttle_count;
	return thread->kind == WAIT_RUNNABLE && is_throttled ? WAIT_THROTTLED : thread->kind;
}

SEC("iter/task")
int list_waits(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 only = 0;
	struct waiting_thread *out = bpf_map_lookup_elem(&waiting_thread, &only);
	walk_slot index = slot_for(PROFILE_OFFCPU) + 1;
	struct slot *slot = slot_at(index);
	if (!task || !out || !slot || task->flags & PF_KTHREAD)
		return 0;
	out->task = (__u64)task;
	__u64 address = *(volatile __u64 *)&out->task, now = wait_clock();
	const struct thread_wait *thread = bpf_map_lookup_elem(&thread_waits, &address);
	if (!thread) {
		if (!wait_settings.command_pid || visible_pid(address) != wait_settings.command_pid)
			adopt_thread(task, now);
		return 0;
	}
	out->left_ns = thread->left_ns;
	__u64 since_ns = waiting_since(thread), shortest_ns = wait_control.shortest_swept_ns;
	if (!out->left_ns || !shortest_ns || now < since_ns + shortest_ns ||
	    !identify_task(index, address, PROFILE_OFFCPU, now - since_ns))
		return 0;

	const struct pt_regs *saved = user_registers_of(task);
	struct user_registers *user = (struct user_registers *)slot->block;
	bpf_probe_read_kernel(user, sizeof(*user), saved);
	__builtin_memset(&out->state, 0, sizeof(out->state));
	start_walk_state(&out->state, task, saved, user);
	out->innermost_tid = innermost_tid((const void *)address);
	out->key = slot->key;
	out->key.cpu = 0;
	out->key.tag = facts_of_wait(address, present_kind(thread, task), saved, user).word;
	if (task->flags & PF_EXITING || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		out->state.pc = 0;
	out->value = (struct count_value){
		1, 0, now - since_ns, now, now, visible_pid(address), task->nsproxy->mnt_ns->ns.inum
	};
	long size = bpf_get_task_stack(task, out->kernel_frames, sizeof(out->kernel_frames), 0);
	out->nr_kernel_frames = size > 0 ? (__u64)size / 8 : 0;
	bpf_seq_write(context->meta->seq, out, sizeof(*out));
	return 0;
}

/* Never attached. The agent runs it with a waiting_thread's task, left_ns and time. */
SEC("raw_tp")
int claim_wait(struct bpf_raw_tracepoint_args *context)
{
	__u64 address = context->args[0];
	struct thread_wait *thread = bpf_map_lookup_elem(&thread_waits, &address);
	if (!thread || thread->left_ns != context->args[1])
		return false;
	thread->swept_ns = context->args[2];
	return true;
}
