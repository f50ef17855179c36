/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every trigger does with the current task: identify it, take its stacks, count. */
#pragma once
#include "bpf/context.h"
#include "bpf/miss.h"
#include "bpf/runtime_lookup.h"

INLINE_FUNCTION struct cpu_tally *this_cpu_tally(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	return bpf_map_lookup_elem(&tallies, &cpu);
}

INLINE_FUNCTION __u32 rate_shift_in(__u32 round)
{
	return round % 2 ? control.rate_shifts[1] : control.rate_shifts[0];
}

/* Programs that can interrupt each other must not share a slot; a trigger's others follow this. */
INLINE_FUNCTION walk_slot slot_for(enum profile_type type)
{
	return bpf_get_smp_processor_id() * settings.slots_per_cpu + settings.first_slots[type];
}

INLINE_FUNCTION bool is_dropped(const struct count_key *key)
{
	const struct drop_condition *condition =
		bpf_map_lookup_elem(&dropped_processes, &key->process);
	const __u64 *name = (const __u64 *)key->process_name;
	return condition && !(condition->kept_types & TYPE_BIT(key->profile_type)) &&
	       condition->cgroup_id == key->cgroup_id && condition->process_name[0] == name[0] &&
	       condition->process_name[1] == name[1];
}

/* Fills the slot's key and value. False, before any stack is read, for a task that is no target. */
GLOBAL_FUNCTION int identify_task(walk_slot index, __u64 task_address, __u32 type, __u64 weight)
{
	if (control.paused_types & TYPE_BIT(type))
		return false;
	struct slot *slot = slot_at(index);
	const struct task_struct *task = (const void *)task_address;
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	__u32 pid = visible_pid((__u64)leader);
	/* In the initial namespace pid 0 is the idle task; in any other, a task outside. */
	if (!slot || (!pid && control.own_pid_level) || !is_target(task_address, pid))
		return false;
	slot->stack.header.round = control.round;
	slot->key = (struct count_key){
		.process = { pid, BPF_CORE_READ(task, self_exec_id),
			     BPF_CORE_READ(leader, start_time) },
		.cgroup_id = sampled_cgroup_id(index, task_address),
		.profile_type = type,
		.cpu = settings.wants_cpu ? bpf_get_smp_processor_id() + 1 : 0,
	};
	bpf_core_read_str(slot->key.process_name, THREAD_NAME_SIZE, &leader->comm);
	if (!slot->key.cgroup_id || (control.has_dropped_processes && is_dropped(&slot->key)))
		return false;
	bpf_core_read_str(slot->key.thread_name, THREAD_NAME_SIZE, &task->comm);
	__u64 now = bpf_ktime_get_ns();
	slot->value = (struct count_value){ 1, 1, weight, now, now };
	return true;
}

INLINE_FUNCTION bool begin_sample(walk_slot index, __u32 type, __u64 weight)
{
	return identify_task(index, bpf_get_current_task(), type, weight);
}

INLINE_FUNCTION bool count_sample(const struct slot *slot, struct cpu_tally *tally, __u64 parity)
{
	/* A copy, since the verifier forgets the bounds of what a helper may have read. */
	__u32 place = parity;
	void *table = bpf_map_lookup_elem(&counts, &place);
	if (!table)
		return false;
	/* Most keys are new, so inserting comes first. */
	long err = bpf_map_update_elem(table, &slot->key, &slot->value, BPF_NOEXIST);
	if (!err) {
		__sync_fetch_and_add(&tally->keys[parity], 1);
		return true;
	}
	struct count_value *value = bpf_map_lookup_elem(table, &slot->key);
	if (!value)
		return false;
	__sync_fetch_and_add(&value->count, 1);
	__sync_fetch_and_add(&value->events, slot->value.events);
	__sync_fetch_and_add(&value->weight, slot->value.weight);
	if (value->last_ns < slot->value.last_ns)
		value->last_ns = slot->value.last_ns;
	return true;
}

/* Sets the key's user stack. True if the sample has gone to the agent as a miss. */
INLINE_FUNCTION bool take_user_stack(walk_slot index, struct slot *slot)
{
	const struct task_struct *task = current_task();
	__u32 flags = BPF_CORE_READ(task, flags);
	if (flags & PF_KTHREAD) {
		slot->key.user_stack = STACK_ID_KERNEL_THREAD;
		return false;
	}
	/* Inside exec the saved registers may belong to a program that is no longer mapped. */
	if (slot->key.kernel_stack &&
	    (flags & PF_EXITING || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)))
		return false;
	if (!begin_user_walk(index))
		return false;
	if (slot->return_address) {
		slot->walk.state.pc = slot->return_address;
		slot->walk.state.registers[REG_SP] += ARCH_ARM64 ? 0 : sizeof(slot->return_address);
		slot->walk.state.interrupted = false;
	}
	/* Memory that is in use outlives its request, and each context would be a site of its own.
	 */
	if (settings.reads_contexts && control.has_publishers &&
	    slot->key.profile_type != PROFILE_HEAP)
		slot->key.context = take_context(index);

	begin_stack(&slot->walk, settings.max_frames);
	begin_runtime_walk(index);
	int end = walk_to_end(index);
	slot->key.user_stack = finish_stack(index, end);
	if (end == WALK_MISS || settings.frame_pointers_only) {
		slot->value.tid = visible_pid((__u64)task);
		slot->value.mount_ns = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	}
	if (end != WALK_MISS || slot->key.user_stack == STACK_ID_LOST)
		return false;
	if (send_miss(index))
		return true;
	/* The frame that missed is known, and may be the leaf. */
	const struct walk_state *state = &slot->walk.state;
	if (!state->by_frame_pointer &&
	    push_frame(&slot->walk, FRAME_POINTER, state->pc - !state->interrupted, 0))
		slot->key.user_stack = finish_stack(index, WALK_MISS);
	return false;
}

/* Counts the slot's key and value as they stand, unless they have gone to the agent already. */
INLINE_FUNCTION void account_for_sample(struct slot *slot, struct cpu_tally *tally, bool is_sent)
{
	__u64 parity = slot->stack.header.round % 2;
	bool kept = is_sent || count_sample(slot, tally, parity);
	__u64 type = slot->key.profile_type;
	OPAQUE(type);
	if (type >= NR_PROFILE_TYPES)
		return;
	__sync_fetch_and_add(&tally->types[type].taken[parity], 1);
	if (!kept)
		__sync_fetch_and_add(&tally->types[type].counts_full[parity], 1);
}

/* After begin_sample(), and after the trigger has set the key's kernel stack and tag. */
INLINE_FUNCTION void finish_sample(walk_slot index, struct slot *slot, struct cpu_tally *tally)
{
	account_for_sample(slot, tally, take_user_stack(index, slot));
	tally->busy_ns += bpf_ktime_get_ns() - slot->value.last_ns;
}
