/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the kernel knows of why a thread waits. The verifier must know the type of each task here.
 */
#pragma once
#include "bpf/calling.h"
#include "bpf/futex.h"
#include "bpf/scheduler_types.h"
#include "bpf/wait_records.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_DEAD 0x80

INLINE_FUNCTION __u32 state_of(const struct task_struct *task)
{
	const struct task_struct___scheduled *now = (const void *)task;
	if (bpf_core_field_exists(now->__state))
		return now->__state;
	return ((const struct task_struct___before_5_14 *)task)->state;
}

/* All the time that it has spent in run queues; zero without CONFIG_SCHED_INFO. */
INLINE_FUNCTION __u64 run_delay_of(const struct task_struct *task)
{
	const struct task_struct___scheduled *scheduled = (const void *)task;
	return bpf_core_field_exists(scheduled->sched_info) ? scheduled->sched_info.run_delay : 0;
}

/* Since Linux 6.18 a quota stops each task. Before, it stopped a cgroup's queue on a CPU. */
#define THROTTLES_TASKS bpf_core_field_exists(((struct task_struct___scheduled *)0)->throttled)
#define THROTTLES_QUEUES \
	(!THROTTLES_TASKS && bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count))

INLINE_FUNCTION const struct cfs_rq *cpu_queue_of(const struct task_struct *task)
{
	return ((const struct task_struct___scheduled *)task)->se.cfs_rq;
}

/* The sum of a queue's throttles that have ended. It has had two names. */
#define THROTTLED_TIME(read, queue)                                \
	(bpf_core_field_exists((queue)->throttled_clock_pelt_time) \
		 ? read(queue, throttled_clock_pelt_time)          \
		 : read(queue, throttled_clock_task_time))
#define READ_DIRECTLY(pointer, field) (pointer)->field

INLINE_FUNCTION enum wait_kind kind_of_wait(const struct task_struct *task, __u32 state)
{
	const struct task_struct___scheduled *scheduled = (const void *)task;
	if (!state)
		return THROTTLES_TASKS && scheduled->throttled ? WAIT_THROTTLED : WAIT_RUNNABLE;
	if (state & TASK_STOPPED_OR_TRACED)
		return WAIT_STOPPED;
	return state & TASK_UNINTERRUPTIBLE ? WAIT_UNINTERRUPTIBLE : WAIT_INTERRUPTIBLE;
}

GLOBAL_FUNCTION __u32 file_type_of(__u64 task_address, __u64 descriptor)
{
	const struct task_struct___scheduled *task = (const void *)task_address;
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	const struct file *file = NULL;
	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel((void *)&file, sizeof(void *),
				      (const void *)(BPF_CORE_READ(table, fd) + descriptor));
	return file ? (BPF_CORE_READ(file, f_inode, i_mode) >> 12) + 1 : 0;
}

/* Of a thread that has not been back in user space; @user is a copy of @saved. */
INLINE_FUNCTION union wait_facts facts_of_wait(__u64 task_address, enum wait_kind kind,
					       const struct pt_regs *saved,
					       const struct user_registers *user)
{
	const struct task_struct___scheduled *task = (const void *)task_address;
	union wait_facts facts = { .kind = kind, .system_call = NO_SYSTEM_CALL };
	if (kind != WAIT_INTERRUPTIBLE && kind != WAIT_UNINTERRUPTIBLE)
		return facts;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		facts.kind = WAIT_IO;
	if (!is_in_system_call(saved, user))
		return facts;
#if ARCH_ARM64
	facts.system_call = user->numbered[8];
	const struct pt_regs___arm64 *whole = (const void *)saved;
	__u64 first_argument = BPF_CORE_READ(whole, orig_x0);
#else
	facts.system_call = user->system_call;
	__u64 first_argument = FIRST_ARGUMENT(user);
#endif
	facts.file_type = file_type_of(task_address, first_argument);
	facts.looks_like_lock = futex_looks_like_lock(SECOND_ARGUMENT(user), THIRD_ARGUMENT(user),
						      first_argument - STACK_POINTER(user));
	return facts;
}
