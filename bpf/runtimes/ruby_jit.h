/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * YJIT's code has no unwind table. It has one native frame for each entry from the interpreter,
 * however many methods run in it. On arm64 that frame has a frame pointer. On x86-64 it is three
 * saved registers below the return address, and at times some more below those.
 */
#pragma once
#include "bpf/unwind/frame_pointer.h"

#define YJIT_SAVED_SIZE 24
#define YJIT_MAX_FRAME_SIZE 160

WALK_INLINE bool ruby_holds_code(const struct walk *walk, __u64 address)
{
	return address - walk->runtime.ruby.text < walk->runtime.ruby.text_size;
}

/* Moves to the interpreter if the word at @place is an address in it. */
WALK_FUNCTION int yjit_try_return(walk_slot slot, __u64 place)
{
	struct walk *walk = walk_of(slot);
	__u64 pc = 0, fp = 0;
	if (!walk || place % 16 != 8 || !walk_read(slot, walk, place, &pc) ||
	    !ruby_holds_code(walk, pc))
		return false;
	/* --yjit-perf gives it a frame pointer. Otherwise that register is left alone. */
	if (!get_register(slot, walk, REG_FP, &fp) && fp == place - 8)
		set_spilled(&walk->state, REG_FP, fp);
	walk->state.known &= REGISTER_BIT(REG_FP);
	return_to(walk, pc, place + 8);
	return true;
}

WALK_INLINE bool yjit_leave_frame(walk_slot slot, struct walk *walk)
{
	__u64 sp = walk->state.registers[REG_SP];
	if (yjit_try_return(slot, sp + YJIT_SAVED_SIZE))
		return true;
	/* Only an interrupted frame can be half made. */
	__u64 place = (sp + (walk->state.interrupted ? 0 : YJIT_SAVED_SIZE)) | 8;
	for (int i = 0; i < YJIT_MAX_FRAME_SIZE; i += 16)
		if (yjit_try_return(slot, place + i))
			return true;
	return false;
}

/* A frame in code that has no file. The JIT's own is left out: the Ruby frames stand for it. */
WALK_FUNCTION int ruby_jit_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	__u64 address = walk->state.pc - !walk->state.interrupted;
	if (!ARCH_ARM64 && yjit_leave_frame(slot, walk))
		return WALK_GOES_ON;
	int end = follow_frame_pointer(slot);
	if (!end && ruby_holds_code(walk, walk->state.pc))
		return WALK_GOES_ON;
	return push_frame(walk, FRAME_NATIVE, address, 0) ? end : WALK_TOO_DEEP;
}
