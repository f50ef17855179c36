/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The trigger for the heap: uprobes on the allocator's entries, and on the instructions by which
 * they return. A return probe would swap the return address on the target's stack, which
 * exceptions, moving stacks and some seccomp filters do not survive.
 */
#pragma once
#include "bpf/calling.h"
#include "bpf/thinning.h"

#define NOTICE_SLOT 1
/* Past this many calls from deeper in the stack, the outer one is taken to have thrown. */
#define MAX_INNER_CALLS 3

/* A thread's outermost call of the allocator. */
struct allocation {
	__u64 sp; /* Zero between calls. */
	__u64 entry, return_address, nr_inner_calls;
	__u64 size, scale;
	__u64 old_address, old_time_ns; /* Of a sampled block that is being reallocated. */
	__u64 result_place;		/* For posix_memalign(). */
};

struct noticed_process {
	__u64 code_pages, exec_count, start_ns;
	__u32 pid, round;
};

MAP(allocations, BPF_MAP_TYPE_LRU_HASH, __u64, struct allocation, 0);
MAP(live_blocks, BPF_MAP_TYPE_HASH, struct block_id, struct live_block, 0);
MAP(noticed_processes, BPF_MAP_TYPE_LRU_HASH, __u32, struct noticed_process, 0);
/* By pid, for the processes that the agent has entered. */
MAP(allocated_bytes, BPF_MAP_TYPE_HASH, __u32, __u64, 0);

/* Sampled blocks that found no room in `live_blocks`. */
__u64 nr_unlisted_blocks = 0;

MAP(no_programs, BPF_MAP_TYPE_PROG_ARRAY, __u32, __u32, 0);

struct bpf_prog_aux___private {
	void *priv_stack_ptr;
} __attribute__((preserve_access_index));

/*
 * From Linux 6.13 a program's stack may be private to the CPU, though a uprobe's program can be
 * preempted by another run of itself, which then overwrites its pointers. A program with a tail
 * call gets no such stack. This one finds nothing to call, and falls through.
 */
INLINE_FUNCTION void keep_to_task_stack(void *context)
{
	const struct bpf_prog_aux___private *program = NULL;
	if (bpf_core_field_exists(program->priv_stack_ptr))
		bpf_tail_call(context, &no_programs, 0);
}

INLINE_FUNCTION struct block_id block_at(__u64 address)
{
	return (struct block_id){ bpf_get_current_pid_tgid() >> 32, address };
}

/* With @time_ns, only if it still is the block of that time. A lookup takes no lock. */
GLOBAL_FUNCTION int forget_block(__u64 address, __u64 time_ns)
{
	struct block_id id = block_at(address);
	const struct live_block *block = bpf_map_lookup_elem(&live_blocks, &id);
	if (block && (!time_ns || block->time_ns == time_ns))
		bpf_map_delete_elem(&live_blocks, &id);
	return 0;
}

INLINE_FUNCTION struct allocation *find_allocation(void)
{
	__u64 thread = bpf_get_current_pid_tgid();
	return bpf_map_lookup_elem(&allocations, &thread);
}

/* NULL for a call that the allocator makes of itself, as calloc() may of malloc(). */
INLINE_FUNCTION struct allocation *begin_allocation(const struct user_registers *user, __u64 size)
{
	struct allocation *call = find_allocation();
	if (!call) {
		__u64 thread = bpf_get_current_pid_tgid();
		bpf_map_update_elem(&allocations, &thread, &(struct allocation){ 0 }, BPF_NOEXIST);
		call = find_allocation();
	}
	if (!call)
		return NULL;
	__u64 sp = STACK_POINTER(user), entry = user->pc, return_address = return_address_of(user);
	bool is_tail_call =
		sp == call->sp && return_address == call->return_address && entry != call->entry;
	if (is_tail_call || (sp < call->sp && call->nr_inner_calls++ < MAX_INNER_CALLS))
		return NULL;
	if (call->sp && call->scale)
		count_untracked(PROFILE_HEAP);
	*call = (struct allocation){ sp, entry, return_address, .size = size };
	call->scale = draw_scale(size ? size : 1, probe_settings.heap_sample_bytes);
	return call;
}

SEC("uprobe")
int enter_malloc(struct user_registers *user)
{
	keep_to_task_stack(user);
	begin_allocation(user, FIRST_ARGUMENT(user));
	return 0;
}

SEC("uprobe")
int enter_calloc(struct user_registers *user)
{
	keep_to_task_stack(user);
	begin_allocation(user, FIRST_ARGUMENT(user) * SECOND_ARGUMENT(user));
	return 0;
}

SEC("uprobe")
int enter_realloc(struct user_registers *user)
{
	keep_to_task_stack(user);
	struct allocation *call = begin_allocation(user, SECOND_ARGUMENT(user));
	struct block_id id = block_at(FIRST_ARGUMENT(user));
	const struct live_block *old = bpf_map_lookup_elem(&live_blocks, &id);
	if (call && old) {
		call->old_address = id.address;
		call->old_time_ns = old->time_ns;
	}
	return 0;
}

SEC("uprobe")
int enter_memalign(struct user_registers *user)
{
	keep_to_task_stack(user);
	begin_allocation(user, SECOND_ARGUMENT(user));
	return 0;
}

SEC("uprobe")
int enter_posix_memalign(struct user_registers *user)
{
	keep_to_task_stack(user);
	struct allocation *call = begin_allocation(user, THIRD_ARGUMENT(user));
	if (call)
		call->result_place = FIRST_ARGUMENT(user);
	return 0;
}

SEC("uprobe")
int enter_free(struct user_registers *user)
{
	keep_to_task_stack(user);
	forget_block(FIRST_ARGUMENT(user), 0);
	return 0;
}

/* Returns the new block's address if it is to be a sample. Then the slot is claimed and filled in.
 */
GLOBAL_FUNCTION __u64 end_allocation(walk_slot index, __u64 sp, __u64 return_address, __u64 result)
{
	struct allocation *call = find_allocation();
	struct slot *slot = slot_at(index);
	if (!slot || !call || call->sp != sp || call->return_address != return_address)
		return 0;
	call->sp = 0;
	__u64 address = call->result_place ? 0 : result;
	if (call->result_place && !(__u32)result)
		bpf_probe_read_user(&address, sizeof(address), (const void *)call->result_place);
	/* A realloc() that fails leaves its block, and one to no bytes frees it. */
	if (call->old_address && (address || !call->size))
		forget_block(call->old_address, call->old_time_ns);
	if (!address)
		return 0;
	forget_block(address, 0); /* It may have been freed in some way that has no probe. */
	if (!call->scale)
		return 0;
	if (!claim_slot(slot))
		return count_untracked(PROFILE_HEAP);
	if (!begin_sample(index, PROFILE_HEAP, scaled(call->size, call->scale))) {
		release_slot(slot);
		return 0;
	}
	slot->value.events = scaled(1, call->scale);
	slot->return_address = return_address;
	/* This names a sample that goes to the agent by itself; one that is counted gets another.
	 */
	slot->key.tag = hash_pair(slot->value.first_ns, address);
	return address;
}

/* The same for equal keys, so that they still share a count. */
GLOBAL_FUNCTION int name_site(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	const __u64 *words = (const __u64 *)&slot->key;
	__u64 hash = settings.hash_seed;
	slot->key.tag = 0;
	for (__u32 i = 0; i < sizeof(slot->key) / sizeof(*words); i++)
		hash = hash_mix(hash, words[i]);
	slot->key.tag = hash;
	return 0;
}

GLOBAL_FUNCTION int list_block(walk_slot index, __u64 address)
{
	const struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	struct block_id id = block_at(address);
	struct live_block block = {
		.site = slot->key.tag,
		.objects = slot->value.events,
		.bytes = slot->value.weight,
		.time_ns = slot->value.first_ns,
		.pid = slot->key.process.pid,
		.exec_count = slot->key.process.exec_count,
		.round = slot->stack.header.round,
	};
	if (bpf_map_update_elem(&live_blocks, &id, &block, BPF_ANY))
		__sync_fetch_and_add(&nr_unlisted_blocks, 1);
	__u64 *allocated = bpf_map_lookup_elem(&allocated_bytes, &block.pid);
	if (allocated)
		__sync_fetch_and_add(allocated, block.bytes);
	return 0;
}

INLINE_FUNCTION int sample_result(const struct user_registers *user, __u64 result)
{
	walk_slot index = slot_for(PROFILE_HEAP);
	struct slot *slot = slot_at(index);
	struct cpu_tally *tally = this_cpu_tally();
	if (!slot || !tally)
		return 0;
	__u64 address = end_allocation(index, STACK_POINTER(user), return_address_of(user), result);
	if (!address)
		return 0;
	bool is_sent = take_user_stack(index, slot);
	if (!is_sent)
		name_site(index);
	account_for_sample(slot, tally, is_sent);
	list_block(index, address);
	release_slot(slot);
	return 0;
}

SEC("uprobe")
int sample_allocation(struct user_registers *user)
{
	keep_to_task_stack(user);
	return sample_result(user, RESULT(user));
}

SEC("uprobe")
int sample_hand_over(struct user_registers *user)
{
	keep_to_task_stack(user);
	return sample_result(user, FIRST_ARGUMENT(user));
}

INLINE_FUNCTION bool send_notice(const struct count_key *key, __u64 code_pages)
{
	struct heap_notice *notice = bpf_ringbuf_reserve(&records, sizeof(*notice), 0);
	if (!notice)
		return false;
	*notice = (struct heap_notice){ { RECORD_TRIGGER }, *key, bpf_ktime_get_ns(), code_pages };
	notice->key.profile_type = PROFILE_HEAP;
	bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
	return true;
}

/* Runs on some page faults and on a clock: a process that does neither allocates nothing. */
SEC("perf_event")
int notice_process(void *context)
{
	walk_slot index = slot_for(PROFILE_HEAP) + NOTICE_SLOT;
	struct slot *slot = slot_at(index);
	const struct task_struct *task = current_task();
	__u32 owner = bpf_get_current_pid_tgid() >> 32;
	struct noticed_process now = {
		.code_pages = BPF_CORE_READ(task, mm, exec_vm),
		.exec_count = BPF_CORE_READ(task, self_exec_id),
		.start_ns = BPF_CORE_READ(task, group_leader, start_time),
		.round = control.round,
	};
	if (!slot || !now.code_pages || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;
	const struct noticed_process *known = bpf_map_lookup_elem(&noticed_processes, &owner);
	if (known && known->start_ns != now.start_ns)
		known = NULL;
	if (known && known->code_pages == now.code_pages && known->exec_count == now.exec_count &&
	    known->round == now.round)
		return 0;
	if (begin_sample(index, PROFILE_HEAP, 0)) {
		now.pid = slot->key.process.pid;
		if (send_notice(&slot->key, now.code_pages))
			bpf_map_update_elem(&noticed_processes, &owner, &now, BPF_ANY);
	} else if (known) {
		slot->key.process.pid = known->pid;
		if (send_notice(&slot->key, 0))
			bpf_map_delete_elem(&noticed_processes, &owner);
	}
	return 0;
}
