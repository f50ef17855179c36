/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What HotSpot's code for arm64 looks like where a frame is not as its blob says. */
#pragma once
#include "bpf/runtimes/hotspot_code.h"

#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22
#define HOTSPOT_SAVED_BYTECODE (-9 * 8)
#define HOTSPOT_MAX_PROLOGUE 48
#define HOTSPOT_MAX_EPILOGUE 6
#define HOTSPOT_MAX_ADAPTER 48

#define A64_RET 0xd65f03c0
#define A64_NOP 0xd503201f
#define A64_DROP_PAIR 0x910043ff   /* add sp, sp, #16 */
#define A64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define A64_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define A64_IS_STORE_RECORD(word) (((word) & 0xffc07fff) == 0xa9007bfd)
#define A64_IS_SUB_SP(word) (((word) & 0xff8003ff) == 0xd10003ff)
#define A64_IS_SUB_SP_REGISTER(word) (((word) & 0xffe003ff) == 0xcb2003ff)
#define A64_IS_ADD_SP(word) (((word) & 0xff8003ff) == 0x910003ff)
#define A64_IS_POP_PAIR(word) (((word) & 0xffc003e0) == 0xa8c003e0)
#define A64_IS_JUMP(word) (((word) & 0x7c000000) == 0x14000000) /* b, bl */
#define A64_IS_BL(word) (((word) & 0xfc000000) == 0x94000000)
#define A64_IS_BR(word) (((word) & 0xffdffc1f) == 0xd61f0000) /* br, blr */

WALK_INLINE __u32 a64_instruction(struct walk *walk, __u64 address)
{
	return fill_scratch(walk, address, 4) ? scratch_u32(walk, 0) : 0;
}

WALK_INLINE __u64 a64_immediate(__u32 word)
{
	return (__u64)(word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
}

/* Where the call before @pc goes, or zero if it does not say. */
WALK_FUNCTION __u64 hotspot_call_target(walk_slot slot, __u64 pc)
{
	struct walk *walk = walk_of(slot);
	__u32 word = walk ? a64_instruction(walk, pc - 4) : 0;
	return A64_IS_BL(word) ? pc - 4 + ((__s64)((__u64)word << 38) >> 36) : 0;
}

/* How much a compiled method has pushed below its frame, as far as the code at @pc shows. */
WALK_FUNCTION __u64 hotspot_pushed_at(walk_slot slot, __u64 pc, __u64 sp)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u32 word = a64_instruction(walk, pc);
	if (A64_IS_POP_PAIR(word) && word != A64_POP_RECORD)
		return (word >> 15 & 0x3f) * 8ULL;
	/* C2 pushes its return address around a call of C. From JDK 21 three no-ops follow a call.
	 */
	if (word == A64_NOP)
		word = a64_instruction(walk, pc + 12);
	return word == A64_DROP_PAIR && A64_IS_BR(a64_instruction(walk, pc - 4)) ? 16 : 0;
}

WALK_INLINE int hotspot_leave_by_link(walk_slot slot, struct walk *walk, __u64 size)
{
	return hotspot_return_to(walk, hotspot_return_in(slot, ARM64_LR),
				 walk->state.registers[REG_SP] + size);
}

/* What is left of a prologue tells how much of it has run. */
WALK_INLINE int hotspot_leave_prologue(walk_slot slot, struct walk *walk)
{
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 pc = walk->state.pc, sp = walk->state.registers[REG_SP];
	for (int i = 0; i < HOTSPOT_MAX_PROLOGUE && pc < blob->code + blob->frame_complete; i++) {
		__u32 word = a64_instruction(walk, pc);
		if (word == A64_PUSH_RECORD ||
		    (A64_IS_SUB_SP(word) && a64_immediate(word) == blob->frame_size))
			return hotspot_leave_by_link(slot, walk, 0);
		if (A64_IS_STORE_RECORD(word))
			return hotspot_leave_by_link(slot, walk, blob->frame_size);
		if (A64_IS_SUB_SP(word) || A64_IS_SUB_SP_REGISTER(word))
			return hotspot_leave_by_record(slot, sp, sp + 16);
		pc += 4;
	}
	return -1;
}

/* Leaves an interrupted method whose frame is not whole; -1 if it is. */
WALK_FUNCTION int hotspot_leave_unfinished(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 pc = walk->state.pc, sp = walk->state.registers[REG_SP];
	if (!blob->frame_size)
		return hotspot_leave_by_link(slot, walk, 0);
	if ((__s64)(pc - blob->code) < blob->frame_complete)
		return hotspot_leave_prologue(slot, walk);
	if (a64_instruction(walk, pc) == A64_POP_RECORD && hotspot_return_at(slot, sp + 8))
		return hotspot_leave_by_record(slot, sp, sp + 16);
	/* Between the end of the frame and the return there is only the poll for a safepoint. */
	for (int i = 0; i < HOTSPOT_MAX_EPILOGUE; i++) {
		__u32 word = a64_instruction(walk, pc + i * 4ULL);
		if (word == A64_RET)
			return hotspot_leave_by_link(slot, walk, 0);
		if (A64_IS_ADD_SP(word) || word == A64_POP_RECORD || A64_IS_JUMP(word) ||
		    A64_IS_BR(word))
			break;
	}
	return -1;
}

/* Leaves an adapter or a dispatch stub, which has no frame; -1 if its caller is not in sight. */
WALK_FUNCTION int hotspot_leave_frameless(walk_slot slot, int moves_arguments)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !hotspot_return_in(slot, ARM64_LR))
		return -1;
	/* Only stores lie between the instruction that makes room for arguments and here. */
	__u64 room = 0;
	for (int i = 1; moves_arguments && i < HOTSPOT_MAX_ADAPTER; i++) {
		__u32 word = a64_instruction(walk, walk->state.pc - i * 4ULL);
		if (A64_IS_SUB_SP(word))
			room = a64_immediate(word);
		if (room || A64_IS_JUMP(word) || A64_IS_BR(word))
			break;
	}
	return hotspot_leave_by_link(slot, walk, room);
}

/* A stub cannot call without saving the link register, nor use that for anything else. */
WALK_INLINE bool hotspot_link_is_live(walk_slot slot, struct walk *walk)
{
	const struct hotspot_cursor *cursor = &walk->cursor.hotspot;
	__u64 link = hotspot_return_in(slot, ARM64_LR);
	return link && link - cursor->callee >= cursor->callee_size;
}

/* Whether the frame pointer is that of the stub at hand, if its record leads to @pc. */
WALK_INLINE bool hotspot_owns_record(walk_slot slot, struct walk *walk, __u64 pc)
{
	if (hotspot_link_is_live(slot, walk))
		return pc == hotspot_return_in(slot, ARM64_LR);
	__u32 call = a64_instruction(walk, pc - 4);
	return A64_IS_BL(call) || A64_IS_BR(call);
}

/* Leaves an interrupted stub that has made no frame record; -1 if that cannot be told. */
WALK_INLINE int hotspot_leave_bare_stub(walk_slot slot, struct walk *walk)
{
	if (!hotspot_link_is_live(slot, walk))
		return -1;
	/* What it has pushed, it pops before it returns. */
	__u64 pushed = 0;
	for (int i = 0; i < HOTSPOT_MAX_ADAPTER; i++) {
		__u32 word = a64_instruction(walk, walk->state.pc + i * 4ULL);
		__u64 change = (__s64)((__u64)word << 42) >> 57 << 3;
		bool is_push = (word & 0xffc003e0) == 0xa98003e0;
		if (word == A64_RET)
			break;
		pushed += A64_IS_POP_PAIR(word) || is_push ? change : 0;
	}
	return hotspot_leave_by_link(slot, walk, (__s64)pushed > 0 ? pushed : 0);
}

/* For a stub with no frame that native code has called. */
WALK_INLINE int hotspot_leave_to_native(walk_slot slot, struct walk *walk)
{
	return_to(walk, hotspot_register(slot, ARM64_LR), walk->state.registers[REG_SP]);
	return WALK_GOES_ON;
}
