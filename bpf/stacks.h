/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives stacks their ids, and sends each one's frames to the agent once in a round. */
#pragma once
#include "bpf/walkers.h"

#define MAX_KERNEL_FRAMES (STACK_BLOCK_SIZE / 8)
#define TIME_SLICE_SHIFT 29 /* About half a second. */
#define HASTENING_INTERVAL_NS 20000000

INLINE_FUNCTION void begin_stack(struct walk *walk, __u32 max_frames)
{
	walk->nr_frames = 0;
	walk->max_frames = max_frames;
	walk->hash = settings.hash_seed;
	slot_of(walk)->stack.runtime = 0;
	slot_of(walk)->is_urgent = false;
	if (WALK_HAS_RUNTIME(RUNTIME_PERF_MAP))
		walk->time_slice = slot_of(walk)->value.last_ns >> TIME_SLICE_SHIFT;
}

INLINE_FUNCTION __u64 ring_used(void)
{
	return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA);
}

/* The agent comes by itself now and then, so it is woken only when the ring starts to fill. */
INLINE_FUNCTION __u64 wake_flag(void)
{
	return ring_used() > settings.ring_size / 4 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

INLINE_FUNCTION __u64 stack_wake_flag(const struct slot *slot)
{
	if (!slot->is_urgent || slot->value.last_ns - control.hastened_ns < HASTENING_INTERVAL_NS)
		return wake_flag();
	control.hastened_ns = slot->value.last_ns;
	return BPF_RB_FORCE_WAKEUP;
}

GLOBAL_FUNCTION __u64 finish_stack(walk_slot index, __u32 end)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return STACK_ID_LOST;
	__u64 id = hash_mix(slot->walk.hash, end) | FIRST_STACK_ID;
	__u32 place = (id >> 32) & settings.sent_stacks_mask;
	__u64 *sent = bpf_map_lookup_elem(&sent_stacks, &place);
	__u64 mark = id + slot->stack.header.round;
	if (sent && *sent == mark)
		return id;

	__u64 nr_frames = slot->walk.nr_frames;
	OPAQUE(nr_frames);
	if (!sent || nr_frames > MAX_FRAMES)
		return STACK_ID_LOST;
	slot->stack.header.type = RECORD_STACK;
	slot->stack.id = id;
	slot->stack.nr_frames = nr_frames;
	slot->stack.end = end;
	__u64 size = sizeof(slot->stack) + nr_frames * sizeof(struct frame);
	if (bpf_ringbuf_output(&records, &slot->stack, size, stack_wake_flag(slot)))
		return STACK_ID_LOST;
	*sent = mark;
	return id;
}

/* The id of the kernel stack whose @nr_frames addresses are in the slot's block. */
GLOBAL_FUNCTION __u64 finish_kernel_stack(walk_slot index, __u32 nr_frames)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return STACK_ID_LOST;
	begin_stack(&slot->walk, MAX_KERNEL_FRAMES);
	for (__u32 i = 0; i < MAX_KERNEL_FRAMES && i < nr_frames; i++)
		if (!push_frame(&slot->walk, FRAME_KERNEL, slot->block[i] - (i > 0), 0))
			break;
	return finish_stack(index,
			    nr_frames < settings.max_kernel_frames ? WALK_ROOT : WALK_TOO_DEEP);
}

INLINE_FUNCTION __u64 take_kernel_stack(void *context, walk_slot index, struct slot *slot)
{
	long size = bpf_get_stack(context, slot->block, sizeof(slot->block), 0);
	return size > 0 ? finish_kernel_stack(index, (__u64)size / 8) : STACK_ID_NONE;
}
