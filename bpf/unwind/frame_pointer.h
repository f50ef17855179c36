/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows the chain of frame pointers, for code that has no table. */
#pragma once
#include "bpf/unwind/core.h"

/* A frame pointer further up the stack than this is taken for something else. */
#define MAX_FRAME_SIZE (1 << 20)

/* Whether the return address is code shows at the next step. */
WALK_FUNCTION int follow_frame_pointer(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 fp = 0, pc = 0;
	if (!walk || get_register(slot, walk, REG_FP, &fp))
		return WALK_NO_RULE;
	/* Go on arm64 keeps the record just below sp. */
	__u64 lowest = walk->state.registers[REG_SP] - (ARCH_ARM64 ? 24 : 0);
	if (fp % 8 || fp - lowest > MAX_FRAME_SIZE || !walk_read(slot, walk, fp + 8, &pc) || !pc)
		return WALK_NO_RULE;
	/* Nothing says where this frame kept the other registers. */
	walk->state.known = 0;
	set_spilled(&walk->state, REG_FP, fp);
	return_to(walk, pc, fp + 16);
	walk->state.by_frame_pointer = true;
	return WALK_GOES_ON;
}

WALK_INLINE int frame_pointer_step(walk_slot slot, struct walk *walk)
{
	if (!push_frame(walk, FRAME_POINTER, walk->state.pc - !walk->state.interrupted, 0))
		return WALK_TOO_DEEP;
	return walk->state.is_32_bit ? WALK_32_BIT : follow_frame_pointer(slot);
}
