/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What HotSpot's code for x86-64 looks like where a frame is not as its blob says. */
#pragma once
#include "bpf/runtimes/hotspot_code.h"

#define HOTSPOT_METHOD_REGISTER X86_RBX
#define HOTSPOT_BYTECODE_REGISTER 13
#define HOTSPOT_CALLER_SP_REGISTER 13
#define HOTSPOT_SAVED_BYTECODE (-8 * 8)
/* An adapter makes room for at most 255 arguments. */
#define HOTSPOT_MAX_ARGUMENTS 2064

#define X86_POP_RBP 0x5d
#define X86_MOV_RBP_RSP 0xec8b48
#define X86_SUB_RSP_BYTE 0xec8348
#define X86_SUB_RSP_LONG 0xec8148
#define X86_CALL 0xe8
#define X86_CALL_R10 0xd2ff41
#define X86_MOV_R10 0xba49

/* Where the call before @pc goes, or zero if it does not say. */
WALK_FUNCTION __u64 hotspot_call_target(walk_slot slot, __u64 pc)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !fill_scratch(walk, pc - 16, 16))
		return 0;
	__u64 earlier = scratch_word(walk, 0), last = scratch_word(walk, 8);
	if (last >> 40 == X86_CALL_R10 && (__u16)(earlier >> 24) == X86_MOV_R10)
		return earlier >> 40 | last << 24;
	return (__u8)(last >> 24) == X86_CALL ? pc + ((__s64)last >> 32) : 0;
}

/* The length of a pop into a register, or zero. */
WALK_INLINE __u32 x86_pop_length(__u64 bytes)
{
	if ((bytes & 0xf8) == 0x58)
		return 1;
	return (bytes & 0xf8ff) == 0x5841 ? 2 : 0;
}

/* What an instruction adds to rsp or takes from it, if it is one of these two; else zero. */
WALK_INLINE __u32 x86_rsp_change(__u64 bytes, __u32 byte_form, __u32 long_form)
{
	if ((bytes & 0xffffff) == byte_form)
		return (__u8)(bytes >> 24);
	return (bytes & 0xffffff) == long_form ? bytes >> 24 : 0;
}

/* How much a compiled method has pushed below its frame, as far as the code at @pc shows. */
WALK_FUNCTION __u64 hotspot_pushed_at(walk_slot slot, __u64 pc, __u64 sp)
{
	struct walk *walk = walk_of(slot);
	if (!walk || sp % 16)
		return 8;
	__u64 bytes = peek_or_zero(walk, pc);
	__u32 first = x86_pop_length(bytes);
	return first && x86_pop_length(bytes >> first * 8) ? 16 : 0;
}

/*
 * Leaves an interrupted method whose frame is not whole; -1 if it is. Frames are multiples of 16
 * bytes, so a stack pointer that is not has just the return address above it.
 */
WALK_FUNCTION int hotspot_leave_unfinished(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 sp = walk->state.registers[REG_SP];
	if (sp % 16) {
		__u64 pc = hotspot_return_at(slot, sp);
		return pc ? hotspot_return_to(walk, pc, sp + 8) : -1;
	}
	__u64 bytes = peek_or_zero(walk, walk->state.pc);
	bool has_only_record = (__u8)bytes == X86_POP_RBP ||
			       (bytes & 0xffffff) == X86_MOV_RBP_RSP ||
			       (blob->frame_size > 16 &&
				x86_rsp_change(bytes, X86_SUB_RSP_BYTE, X86_SUB_RSP_LONG) ==
					blob->frame_size - 16);
	if (has_only_record && hotspot_return_at(slot, sp + 8))
		return hotspot_leave_by_record(slot, sp, sp + 16);
	/* mov [rsp+N], rbp: the frame is there, but rbp has yet to be saved in it. */
	bool is_early = (__s64)(walk->state.pc - blob->code) < blob->frame_complete;
	if (is_early && (bytes & 0xff3fffff) == 0x242c8948)
		return hotspot_return_to(walk, hotspot_return_at(slot, sp + blob->frame_size - 8),
					 sp + blob->frame_size);
	return -1;
}

/* Leaves an adapter or a dispatch stub, which has no frame; -1 if its caller is not in sight. */
WALK_FUNCTION int hotspot_leave_frameless(walk_slot slot, int moves_arguments)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	__u64 sp = walk->state.registers[REG_SP], pc = hotspot_return_at(slot, sp);
	if (!moves_arguments)
		return pc ? hotspot_return_to(walk, pc, sp + 8) : -1;
	/* The return address passes through rax, and r13 comes to hold the caller's place. */
	__u64 moved = hotspot_return_in(slot, 0);
	if (moved && (!pc || sp % 16 == 0))
		pc = moved;
	if (!pc)
		return -1;
	__u64 kept = hotspot_register(slot, HOTSPOT_CALLER_SP_REGISTER);
	if (kept % 16 == 0 && kept - sp < HOTSPOT_MAX_ARGUMENTS &&
	    hotspot_frame_fits(slot, pc, kept))
		return hotspot_return_to(walk, pc, kept);
	return hotspot_return_to(walk, pc, sp % 16 ? sp + 8 : sp);
}

/* Whether the frame pointer is that of the stub at hand, if its record leads to @pc. */
WALK_INLINE bool hotspot_owns_record(walk_slot slot, struct walk *walk, __u64 pc)
{
	const struct hotspot_cursor *cursor = &walk->cursor.hotspot;
	return hotspot_call_target(slot, pc) - cursor->callee < cursor->callee_size;
}

/* Leaves an interrupted stub that has made no frame record; -1 if that cannot be told. */
WALK_INLINE int hotspot_leave_bare_stub(walk_slot slot, struct walk *walk)
{
	/* The interpreter calls some through a register, and then needs no stack pointer. */
	__u64 sp = walk->state.registers[REG_SP], pc = hotspot_return_at(slot, sp);
	bool by_register = (peek_or_zero(walk, pc - 2) & 0xf8ff) == 0xd0ff;
	return by_register && hotspot_is_interpreter(walk, pc) ? hotspot_return_to(walk, pc, sp + 8)
							       : -1;
}

/* For a stub with no frame that native code has called. */
WALK_INLINE int hotspot_leave_to_native(walk_slot slot, struct walk *walk)
{
	__u64 sp = walk->state.registers[REG_SP], pc = 0;
	if (!walk_read(slot, walk, sp, &pc))
		return WALK_BAD_READ;
	return_to(walk, pc, sp + 8);
	return WALK_GOES_ON;
}
