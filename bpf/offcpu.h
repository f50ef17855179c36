/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The off-CPU trigger. A switch only notes the time. A wait is sampled when it ends, since only
 * then is its length known: one of a period or more always, a shorter one in proportion.
 *
 * The tracepoint runs before the switch, where the next thread's memory cannot be read, and no
 * hook after it exists on all kernels. So the program rings a bell: waking a ring's reader sends
 * this CPU an interrupt, which arrives as soon as the switch is done, in the thread that waited.
 */
#pragma once
#include "bpf/sample.h"
#include "bpf/wait_facts.h"

/* The period doubles for about each half second's worth of samples that a CPU is over budget. */
#define BACKLOG_SHIFT 29

const volatile struct wait_settings wait_settings = { 0 };
volatile struct wait_control wait_control = { 0 };
__u32 next_bell = 0;

struct cpu_waits {
	__u64 paid_until_ns; /* When the budget will have caught up with the samples taken. */
	/* The sample that waits for the interrupt. Its kernel frames are in the slot's block. */
	__u64 task; /* Zero if there is none. */
	__u64 pc, length_ns, weight_ns, nr_kernel_frames;
	__u64 run_delay_ns, throttled_ns;
	union wait_facts facts;
};

MAP(thread_waits, BPF_MAP_TYPE_HASH, __u64, struct thread_wait, 0); /* By the task's address. */
MAP(cpu_waits, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cpu_waits, 0);

/* One that is ringing on another CPU would stay silent here, so they take turns. */
struct bell {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} bell_0 SEC(".maps"), bell_1 SEC(".maps"), bell_2 SEC(".maps"), bell_3 SEC(".maps");

INLINE_FUNCTION struct cpu_waits *this_cpu_waits(void)
{
	__u32 only = 0;
	return bpf_map_lookup_elem(&cpu_waits, &only);
}

GLOBAL_FUNCTION int ring_bell(void)
{
	__u64 nothing = 0;
	switch (next_bell++ % NR_BELLS) {
	case 0:
		return (int)bpf_ringbuf_output(&bell_0, &nothing, 0, BPF_RB_FORCE_WAKEUP);
	case 1:
		return (int)bpf_ringbuf_output(&bell_1, &nothing, 0, BPF_RB_FORCE_WAKEUP);
	case 2:
		return (int)bpf_ringbuf_output(&bell_2, &nothing, 0, BPF_RB_FORCE_WAKEUP);
	default:
		return (int)bpf_ringbuf_output(&bell_3, &nothing, 0, BPF_RB_FORCE_WAKEUP);
	}
}

INLINE_FUNCTION __u64 wait_clock(void)
{
	__u64 now = bpf_ktime_get_ns(), until_ns = wait_control.until_ns;
	return now < until_ns ? now : until_ns;
}

INLINE_FUNCTION __u32 random_point(void)
{
	return bpf_get_prandom_u32() * settings.period_ns >> 32;
}

/* Divides the weight between the wait itself and the run queue. In the thread that waited. */
INLINE_FUNCTION void weigh_wait(struct slot *slot, const struct cpu_waits *cpu)
{
	const struct task_struct___scheduled *task = (const void *)current_task();
	union wait_facts facts = cpu->facts;
	__u64 queued_ns = 0;
	if (facts.kind == WAIT_RUNNABLE)
		queued_ns = cpu->length_ns;
	else if (facts.kind != WAIT_THROTTLED && bpf_core_field_exists(task->sched_info))
		queued_ns = BPF_CORE_READ(task, sched_info.run_delay) - cpu->run_delay_ns;
	if (queued_ns > cpu->length_ns)
		queued_ns = cpu->length_ns;
	if (facts.kind == WAIT_RUNNABLE && cpu->throttled_ns) {
		facts.kind = WAIT_THROTTLED;
		queued_ns -= cpu->throttled_ns < queued_ns ? cpu->throttled_ns : queued_ns;
	} else if (cpu->throttled_ns &&
		   bpf_get_prandom_u32() % (queued_ns + 1) < cpu->throttled_ns) {
		facts.queue_kind = WAIT_THROTTLED; /* A count has room for only two parts. */
	}
	slot->key.tag = facts.word;
	slot->value.events = cpu->weight_ns == cpu->length_ns
				     ? queued_ns
				     : cpu->weight_ns * queued_ns / cpu->length_ns;
	slot->value.weight = cpu->weight_ns - slot->value.events;
}

/* Takes the CPU's pending sample, of the current task, as far as its user stack. */
GLOBAL_FUNCTION int begin_wait_sample(walk_slot index)
{
	struct cpu_waits *cpu = this_cpu_waits();
	struct slot *slot = slot_at(index);
	if (!cpu || !slot)
		return false;
	__u64 task = cpu->task;
	cpu->task = 0;
	if (task != bpf_get_current_task())
		return false;
	__u64 kernel_stack = STACK_ID_NONE;
	slot->stack.header.round = control.round;
	__u32 round = slot->stack.header.round;
	if (cpu->nr_kernel_frames)
		kernel_stack = finish_kernel_stack(index, cpu->nr_kernel_frames);
	if (!begin_sample(index, PROFILE_OFFCPU, 0))
		return false;
	slot->stack.header.round = round;
	slot->key.kernel_stack = kernel_stack;
	weigh_wait(slot, cpu);
	return true;
}

/* The interrupt did not come in time, so the user stack is no longer that of the wait. */
GLOBAL_FUNCTION int count_without_user_stack(walk_slot index)
{
	struct cpu_tally *tally = this_cpu_tally();
	struct slot *slot = slot_at(index);
	if (!tally || !slot || !begin_wait_sample(index))
		return 0;
	slot->key.user_stack = STACK_ID_MOVED_ON;
	account_for_sample(slot, tally, false);
	return 0;
}

/* At the interrupt's end, or the bell would stay silent for other CPUs all through the walk. */
#if ARCH_ARM64
#define BELL_TRACEPOINT "raw_tp/ipi_exit"
#else
#define BELL_TRACEPOINT "raw_tp/irq_work_exit"
#endif

SEC(BELL_TRACEPOINT)
int sample_wait(void *context)
{
	const struct cpu_waits *cpu = this_cpu_waits();
	if (!cpu || !cpu->task)
		return 0;
	walk_slot index = slot_for(PROFILE_OFFCPU);
	struct cpu_tally *tally = this_cpu_tally();
	struct slot *slot = slot_at(index);
	const struct user_registers *user = find_user_registers(current_task());
	__u64 pc = 0;
	bpf_probe_read_kernel(&pc, sizeof(pc), &user->pc);
	if (pc != cpu->pc)
		count_without_user_stack(index);
	else if (tally && slot && begin_wait_sample(index))
		finish_sample(index, slot, tally);
	return 0;
}

/* Starts to keep a thread's times. NULL if there is no room. */
INLINE_FUNCTION struct thread_wait *track_thread(__u64 task)
{
	struct thread_wait fresh = { .point_ns = random_point() };
	bpf_map_update_elem(&thread_waits, &task, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&thread_waits, &task);
}

INLINE_FUNCTION void note_leaving(struct thread_wait *thread, const struct task_struct *task,
				  __u32 state, __u64 now)
{
	thread->kind = kind_of_wait(task, state);
	thread->run_delay_ns = run_delay_of(task);
	if (THROTTLES_QUEUES) {
		const struct cfs_rq *queue = cpu_queue_of(task);
		thread->cpu_queue = (__u64)queue;
		thread->throttled_ns = THROTTLED_TIME(READ_DIRECTLY, queue);
	}
	thread->left_ns = now;
}

INLINE_FUNCTION __u64 waiting_since(const struct thread_wait *thread)
{
	return thread->swept_ns > thread->left_ns ? thread->swept_ns : thread->left_ns;
}

/* What a wait counts for: on average its length, and over many waits within a period of theirs. */
INLINE_FUNCTION __u64 draw_weight(struct thread_wait *thread, const struct cpu_waits *cpu,
				  __u64 length_ns, __u64 now)
{
	__u64 shift = cpu->paid_until_ns > now ? (cpu->paid_until_ns - now) >> BACKLOG_SHIFT : 0;
	if (shift > wait_settings.max_shift)
		shift = wait_settings.max_shift;
	shift += rate_shift_in(control.round);
	__u64 period = settings.period_ns, from = thread->position_ns;
	if (length_ns >> shift >= period)
		return length_ns;
	__u64 to = from + (length_ns >> shift);
	__u64 hits = from <= thread->point_ns && thread->point_ns < to;
	if (to >= period) {
		to -= period;
		thread->point_ns = random_point();
		hits += thread->point_ns < to;
	}
	thread->position_ns = to;
	return hits * period << shift;
}

/* @cpu names the task and the weight. */
INLINE_FUNCTION void request_sample(struct cpu_waits *cpu, const struct thread_wait *thread,
				    struct task_struct *next, __u64 now)
{
	walk_slot index = slot_for(PROFILE_OFFCPU);
	struct slot *slot = slot_at(index);
	/* Read back, it is a number, which a global function may take. */
	__u64 task = *(volatile __u64 *)&cpu->task;
	if (!slot || !identify_task(index, task, PROFILE_OFFCPU, 0)) {
		cpu->task = 0;
		return;
	}
	__u64 longest_backlog_ns = (wait_settings.max_shift + 1) << BACKLOG_SHIFT;
	if (cpu->paid_until_ns < now)
		cpu->paid_until_ns = now;
	if (cpu->paid_until_ns - now < longest_backlog_ns)
		cpu->paid_until_ns += wait_settings.sample_cost_ns;

	const struct pt_regs *saved = user_registers_of(next);
	struct user_registers *user = (struct user_registers *)slot->block;
	bpf_probe_read_kernel(user, sizeof(*user), saved);
	cpu->pc = user->pc;
	cpu->facts = facts_of_wait(task, thread->kind, saved, user);
	cpu->run_delay_ns = thread->run_delay_ns;
	cpu->throttled_ns = 0;
	if (THROTTLES_QUEUES && thread->cpu_queue) {
		const struct cfs_rq *queue = (const void *)thread->cpu_queue;
		__u64 throttled_ns = THROTTLED_TIME(BPF_CORE_READ, queue);
		if (throttled_ns > thread->throttled_ns)
			cpu->throttled_ns = throttled_ns - thread->throttled_ns;
	}
	long size = bpf_get_task_stack(next, slot->block, MAX_WAIT_FRAMES * 8ULL, 0);
	cpu->nr_kernel_frames = size > 0 ? (__u64)size / 8 : 0;
	ring_bell();
}

INLINE_FUNCTION void end_wait(struct cpu_waits *cpu, struct task_struct *next, __u64 now)
{
	__u64 task = (__u64)next;
	struct thread_wait *thread = bpf_map_lookup_elem(&thread_waits, &task);
	if (!thread) {
		/* A new thread has been waiting for a CPU since it was made. */
		const struct task_struct___scheduled *scheduled = (const void *)next;
		thread = scheduled->nvcsw + scheduled->nivcsw ? NULL : track_thread(task);
		if (!thread)
			return;
		thread->left_ns = next->start_time;
	}
	__u64 since_ns = waiting_since(thread);
	bool has_waited = thread->left_ns && now > since_ns;
	thread->left_ns = 0;
	__u64 weight_ns = has_waited ? draw_weight(thread, cpu, now - since_ns, now) : 0;
	if (!weight_ns)
		return;
	cpu->task = task;
	cpu->length_ns = now - since_ns;
	cpu->weight_ns = weight_ns;
	request_sample(cpu, thread, next, now);
}

INLINE_FUNCTION void begin_wait(const struct task_struct *previous, bool is_preempted, __u64 now)
{
	__u64 task = (__u64)previous;
	__u32 state = is_preempted ? 0 : state_of(previous);
	if (state & TASK_DEAD) {
		bpf_map_delete_elem(&thread_waits, &task);
		return;
	}
	struct thread_wait *thread = bpf_map_lookup_elem(&thread_waits, &task);
	if (!thread)
		thread = track_thread(task);
	if (thread)
		note_leaving(thread, previous, state, now);
	else
		__sync_fetch_and_add(&wait_control.untracked, 1);
}

/* The kernel's own threads, the idle task among them, wait for work and for little else. */
SEC("tp_btf/sched_switch")
int time_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct cpu_waits *cpu = this_cpu_waits();
	if (!cpu)
		return 0;
	if (cpu->task)
		count_without_user_stack(slot_for(PROFILE_OFFCPU));
	__u64 now = wait_clock();
	if (!(previous->flags & PF_KTHREAD))
		begin_wait(previous, (__u8)arguments[0], now);
	if (!(next->flags & PF_KTHREAD))
		end_wait(cpu, next, now);
	return 0;
}
