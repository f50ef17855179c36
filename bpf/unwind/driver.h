/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Runs a walk to its end. Two nested loops of 32 over a global function cost the verifier 64 calls
 * and allow 1,024 steps, with no need for bpf_loop(). A new kind of frame is a case in walk_step().
 */
#pragma once
#include "bpf/runtimes/dispatch.h"
#include "bpf/unwind/native.h"

#define STEPS_PER_LOOP 32
_Static_assert(STEPS_PER_LOOP *STEPS_PER_LOOP > MAX_FRAMES,
	       "the last step finds the stack too deep");

WALK_FUNCTION int walk_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	walk_plain_frames(slot);
	__u32 kind = walk->state.next_kind;
	if (kind == FRAME_NATIVE && runtime_claims(slot, walk))
		kind = FRAME_RUNTIME;
	if (kind == FRAME_NATIVE) {
		int end = native_step(slot, walk);
		if (end != WALK_CLAIMED)
			return end;
		kind = FRAME_RUNTIME;
	}
	switch (kind) {
	case FRAME_RUNTIME:
		return runtime_step(slot, walk);
	case FRAME_POINTER:
		return frame_pointer_step(slot, walk);
	default:
		return WALK_UNSUPPORTED;
	}
}

WALK_FUNCTION int walk_some_steps(walk_slot slot)
{
	int end = WALK_GOES_ON;
	for (int i = 0; i < STEPS_PER_LOOP && !end; i++)
		end = walk_step(slot);
	return end;
}

/* Inline, since the kernel allows only eight calls in a chain. */
WALK_INLINE int walk_to_end(walk_slot slot)
{
	int end = WALK_GOES_ON;
	for (int i = 0; i < STEPS_PER_LOOP && !end; i++)
		end = walk_some_steps(slot);
	return end ? end : WALK_TOO_DEEP;
}
