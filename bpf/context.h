/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives a sample the id of its thread's context, and sends each context once in a round. */
#pragma once
#include "bpf/scope.h"
#include "bpf/stacks.h"

typedef walk_slot context_slot;
#define CONTEXT_FUNCTION GLOBAL_FUNCTION
#define CONTEXT_INLINE INLINE_FUNCTION
#define CONTEXT_BOUND OPAQUE

/* The frames' room is free between two stacks. */
INLINE_FUNCTION struct context_record *context_record_of(struct slot *slot)
{
	_Static_assert(sizeof(struct context_record) <= sizeof(slot->frames), "it must fit");
	return (struct context_record *)slot->frames;
}

INLINE_FUNCTION struct context *context_of(context_slot index)
{
	struct slot *slot = slot_at(index);
	return slot ? &context_record_of(slot)->context : NULL;
}

INLINE_FUNCTION bool context_copy(context_slot index, void *to, __u64 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

#include "bpf/context/read.h"

/* Returns the hash of the first @size bytes, which are followed by zeros up to a whole word. */
GLOBAL_FUNCTION __u64 hash_context(walk_slot index, __u64 size)
{
	const struct context *context = context_of(index);
	if (!context)
		return 0;
	const __u64 *words = (const __u64 *)context->bytes;
	__u64 hash = hash_mix(settings.hash_seed, size << 32 | context->record_size);
	for (__u64 i = 0; i < MAX_CONTEXT_SIZE / 8; i++) {
		OPAQUE(size);
		if (8 * i >= size)
			break;
		/* Twice, since clients choose trace ids, and after once some bits could cancel. */
		hash = hash_mix(hash_mix(hash, words[i]), settings.hash_seed);
	}
	return hash;
}

/* After begin_user_walk() and before begin_stack(). Returns zero for no context. */
GLOBAL_FUNCTION __u64 take_context(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	const struct publisher_info *publisher =
		bpf_map_lookup_elem(&publishers, &slot->key.process);
	if (!publisher)
		return 0;
	struct context_record *record = context_record_of(slot);
	const struct walk_state *state = &slot->walk.state;
	struct context_thread thread = { state->thread_pointer, state->registers[REG_GO_G] };
	if (publisher->go.labels_offset)
		thread.tid = innermost_tid(current_task());
	read_context(index, &record->context, publisher, &thread);

	__u64 size = record->context.size;
	OPAQUE(size);
	if (!size || size > MAX_CONTEXT_SIZE)
		return 0;
	for (int i = 0; i < 7; i++)
		record->context.bytes[size + i] = 0;
	record->header = (struct record_header){ RECORD_CONTEXT, slot->stack.header.round };
	record->process = slot->key.process;
	record->id = hash_mix(hash_context(index, size), record->process.start_ns) | FIRST_STACK_ID;

	__u32 place = (record->id >> 32) & settings.sent_stacks_mask;
	__u64 *sent = bpf_map_lookup_elem(&sent_stacks, &place);
	__u64 mark = record->id + record->header.round;
	if (!sent || *sent == mark)
		return record->id;
	size = record->context.size;
	OPAQUE(size);
	/* If the ring is full the id leads nowhere, and the sample counts without labels. */
	if (size <= MAX_CONTEXT_SIZE &&
	    !bpf_ringbuf_output(&records, record,
				__builtin_offsetof(struct context_record, context.bytes) + size,
				wake_flag()))
		*sent = mark;
	return record->id;
}
