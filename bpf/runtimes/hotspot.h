/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Walks the frames in HotSpot's code cache. The interpreter's have frame pointers. A compiled
 * method's has the size that its blob states, except in the few instructions that build it or take
 * it down. Stubs are written by hand, and are left only to a caller that can be confirmed.
 */
#pragma once
#include "bpf/runtimes/hotspot_code.h"
#if ARCH_ARM64
#include "bpf/runtimes/hotspot_arm64.h"
#else
#include "bpf/runtimes/hotspot_x86.h"
#endif

/* In an interpreted frame, from its frame pointer. */
#define HOTSPOT_SAVED_CALLER_SP (-1 * 8)
#define HOTSPOT_SAVED_METHOD (-3 * 8)
/* Enough for a stub that saves every register of any CPU so far. */
#define HOTSPOT_MAX_STUB_FRAME 4096
#define HOTSPOT_SEARCH_STRIDE 256

WALK_INLINE void hotspot_begin(struct walk *walk)
{
	walk->cursor.hotspot = (struct hotspot_cursor){ 0 };
}

/* For a late walk: 32 bits of each epoch, in their order. One that cannot be read counts as zero.
 */
WALK_INLINE void hotspot_note_epochs(struct walk *walk)
{
	const __u64 *epochs = walk->runtime.hotspot.epochs;
	__u32 code = peek_or_zero(walk, epochs[HOTSPOT_CODE_EPOCH]);
	walk->state.runtime_word = peek_or_zero(walk, epochs[HOTSPOT_CLASS_EPOCH]) << 32 | code;
}

/* -1 if the interpreter is not between two frames. */
WALK_FUNCTION int hotspot_leave_transition(walk_slot slot, __u64 index)
{
	struct walk *walk = walk_of(slot);
	if (!walk || index >= HOTSPOT_MAX_TRANSITIONS)
		return -1;
	const struct hotspot_transition *transition = &walk->runtime.hotspot.transitions[index];
	__u64 offset = walk->state.pc - walk->runtime.hotspot.interpreter - transition->start;
	if (offset >= transition->length)
		return -1;
	if (transition->framed_at &&
	    hotspot_identify(slot, hotspot_register(slot, HOTSPOT_METHOD_REGISTER)) &&
	    !hotspot_push_interpreted(slot, 0))
		return WALK_TOO_DEEP;
	__u64 caller_sp = hotspot_register(slot, transition->sp_register);
	__u64 fp = hotspot_register(slot, REG_FP);
	if (transition->sp_saved_at && offset >= transition->sp_saved_at)
		walk_read(slot, walk, fp + HOTSPOT_SAVED_CALLER_SP, &caller_sp);
	/* On arm64 an interpreted caller's may lie below its callee's frame. */
	if (ARCH_ARM64 && caller_sp < walk->state.registers[REG_SP])
		caller_sp = walk->state.registers[REG_SP];
	if (transition->framed_at && offset >= transition->framed_at)
		return hotspot_leave_by_record(slot, fp, caller_sp);
	return hotspot_return_to(walk,
				 offset < transition->popped_at
					 ? hotspot_return_at(slot, walk->state.registers[REG_SP])
					 : hotspot_return_in(slot, transition->return_register),
				 caller_sp);
}

WALK_FUNCTION int hotspot_leave_interpreted(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 fp = hotspot_register(slot, REG_FP), word = 0;
	if (!walk || fp - walk->state.registers[REG_SP] > MAX_FRAME_SIZE)
		return WALK_NO_RULE;
	if (!walk_read(slot, walk, fp + HOTSPOT_SAVED_METHOD, &word))
		return WALK_BAD_READ;
	if (!hotspot_return_at(slot, fp + 8) || !hotspot_identify(slot, word))
		return WALK_NO_RULE;

	/* The frame's own copy is as of the last call. */
	const struct hotspot_method *method = &walk->cursor.hotspot.method;
	word = walk->state.interrupted ? hotspot_register(slot, HOTSPOT_BYTECODE_REGISTER) : 0;
	if (word - method->bytecode >= method->code_size)
		walk_read(slot, walk, fp + HOTSPOT_SAVED_BYTECODE, &word);
	word -= method->bytecode;
	if (!hotspot_push_interpreted(slot, word < method->code_size ? word : HOTSPOT_NOWHERE))
		return WALK_TOO_DEEP;
	if (!walk_read(slot, walk, fp + HOTSPOT_SAVED_CALLER_SP, &word))
		return WALK_BAD_READ;
	/* On arm64 the caller's stack pointer may lie below its callee's frame. */
	return hotspot_leave_by_record(slot, fp, word > fp + 16 ? word : fp + 16);
}

/* Whether the word at @address was left by a call of the cursor's callee from a frame that is
 * whole. */
WALK_INLINE bool hotspot_is_caller(walk_slot slot, struct walk *walk, __u64 address)
{
	__u64 pc = hotspot_return_at(slot, address);
	if (!pc)
		return false;
	const struct hotspot_cursor *cursor = &walk->cursor.hotspot;
	return hotspot_call_target(slot, pc) - cursor->callee < cursor->callee_size &&
	       hotspot_frame_fits(slot, pc, address + 8 + hotspot_pushed_at(slot, pc, address + 8));
}

WALK_FUNCTION __u64 hotspot_search_some(walk_slot slot, __u64 from)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	for (__u64 i = 0; i < HOTSPOT_SEARCH_STRIDE; i += 8)
		if (hotspot_is_caller(slot, walk, from + i))
			return from + i;
	return 0;
}

/* For code that has pushed an unknown amount. */
WALK_INLINE int hotspot_search_caller(walk_slot slot, struct walk *walk, __u64 at_least)
{
	__u64 from = walk->state.registers[REG_SP] + at_least, found = 0, saved = 0;
	for (__u64 i = 0; i < HOTSPOT_MAX_STUB_FRAME && !found; i += HOTSPOT_SEARCH_STRIDE)
		found = hotspot_search_some(slot, from + i);
	if (!found)
		return WALK_NO_RULE;
	/* Compiled methods save the frame pointer; a stub that has not leaves it alone. */
	if (found > walk->state.registers[REG_SP] && walk_read(slot, walk, found - 8, &saved) &&
	    saved - found < MAX_FRAME_SIZE)
		return hotspot_leave_by_record(slot, found - 8, found + 8);
	return hotspot_return_to(walk, hotspot_return_at(slot, found), found + 8);
}

/* -1 if the frame is not where its size says. */
WALK_FUNCTION int hotspot_leave_by_size(walk_slot slot, int may_have_pushed)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !walk->cursor.hotspot.blob.frame_size)
		return -1;
	__u64 sp = walk->state.registers[REG_SP];
	if (may_have_pushed)
		sp += hotspot_pushed_at(slot, walk->state.pc, sp);
	sp += walk->cursor.hotspot.blob.frame_size;
	if (hotspot_return_at(slot, sp - 8))
		return hotspot_leave_by_record(slot, sp - 16, sp);
	__u64 word = 0;
	return walk_read(slot, walk, sp - 8, &word) ? -1 : WALK_BAD_READ;
}

/* A frame that waits to be deoptimized returns to a handler, and keeps the real address itself. */
WALK_INLINE __u64 hotspot_original_pc(walk_slot slot, struct walk *walk)
{
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 pc = walk->state.pc;
	if (pc != blob->deopt_handler && pc != blob->deopt_handle_handler)
		return pc;
	__s32 offset =
		(__s32)peek_or_zero(walk, blob->block + walk->runtime.hotspot.at.original_pc);
	pc = hotspot_return_at(slot, walk->state.registers[REG_SP] + offset);
	return hotspot_blob_holds(blob, pc) ? pc : 0;
}

/* A method calls the interpreter through a few instructions at its own end, which are no frame. */
WALK_INLINE bool hotspot_was_passing_through(walk_slot slot, struct walk *walk, __u64 left)
{
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	__u64 pc = walk->state.pc;
	return hotspot_blob_holds(blob, pc) && pc < left &&
	       left - hotspot_call_target(slot, pc) < 16;
}

WALK_FUNCTION int hotspot_leave_compiled(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct hotspot_cursor *cursor = &walk->cursor.hotspot;
	bool after_java = walk->state.pc == cursor->java_return;
	__u64 address =
		walk->state.interrupted ? walk->state.pc : hotspot_original_pc(slot, walk) - 1;
	int end = walk->state.interrupted ? hotspot_leave_unfinished(slot) : -1;
	if (!end && hotspot_was_passing_through(slot, walk, address))
		return WALK_GOES_ON;
	/* Nothing is inlined where there is no frame. */
	if (!hotspot_push_blob(slot, end < 0 ? address : 0))
		return WALK_TOO_DEEP;
	if (end < 0)
		end = hotspot_leave_by_size(slot, !after_java);
	return end < 0 && after_java ? WALK_BAD_RETURN : end;
}

/* The first eight characters of a blob's name. */
#define HOTSPOT_NAME(text)                                                          \
	((__u64)(text)[0] | (__u64)(text)[1] << 8 | (__u64)(text)[2] << 16 |        \
	 (__u64)(text)[3] << 24 | (__u64)(text)[4] << 32 | (__u64)(text)[5] << 40 | \
	 (__u64)(text)[6] << 48 | (__u64)(text)[7] << 56)

WALK_FUNCTION int hotspot_leave_by_frame_pointer(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 fp = hotspot_register(slot, REG_FP);
	if (!walk || fp - walk->state.registers[REG_SP] > MAX_FRAME_SIZE)
		return WALK_NO_RULE;
	return hotspot_leave_by_record(slot, fp, fp + 16);
}

WALK_FUNCTION int hotspot_leave_any_stub(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct hotspot_blob *blob = &walk->cursor.hotspot.blob;
	int end = -1;
	bool is_like_method = blob->frame_size && blob->frame_complete >= 0;
	if (walk->state.interrupted && is_like_method)
		end = hotspot_leave_unfinished(slot);
	if (end < 0 && (!walk->state.interrupted || is_like_method))
		end = hotspot_leave_by_size(slot, ARCH_ARM64);
	if (end >= 0)
		return end;
	__u64 fp = hotspot_register(slot, REG_FP), sp = walk->state.registers[REG_SP];
	__u64 pc = fp - sp < HOTSPOT_MAX_STUB_FRAME ? hotspot_return_at(slot, fp + 8) : 0;
	if (pc && hotspot_owns_record(slot, walk, pc))
		return hotspot_leave_by_record(slot, fp, fp + 16);
	return walk->state.interrupted ? hotspot_leave_bare_stub(slot, walk) : -1;
}

WALK_INLINE int hotspot_leave_stub(walk_slot slot, struct walk *walk)
{
	const struct hotspot_layout *layout = &walk->runtime.hotspot;
	struct walk_state *state = &walk->state;
	if (state->pc - layout->call_stub < layout->call_stub_size)
		return hotspot_leave_by_frame_pointer(slot);
	__u64 name = peek_or_zero(walk, walk->cursor.hotspot.blob.name);
	int end = -1;
	if (name == HOTSPOT_NAME("upcall_stub"))
		return hotspot_leave_by_frame_pointer(slot);
	/* No other stub calls Java, but one stands in for the frames that are yet to be thawed. */
	if (state->pc == walk->cursor.hotspot.java_return && !state->interrupted)
		return WALK_FROZEN;
	if (state->interrupted) {
		if (name == HOTSPOT_NAME("flush_icache") || name == HOTSPOT_NAME("jni_fast_Get"))
			return hotspot_leave_to_native(slot, walk);
		if (name == HOTSPOT_NAME("vtable chunks") ||
		    name == HOTSPOT_NAME("InlineCacheBuffer"))
			end = hotspot_leave_frameless(slot, false);
		if (name == HOTSPOT_NAME("I2C/C2I adapters") ||
		    name == HOTSPOT_NAME("MethodHandles"))
			end = hotspot_leave_frameless(slot, true);
	}
	return end < 0 ? hotspot_leave_any_stub(slot) : end;
}

WALK_INLINE int hotspot_leave_interpreter(walk_slot slot, struct walk *walk)
{
	int end = -1;
	for (__u32 i = 0; walk->state.interrupted && i < HOTSPOT_MAX_TRANSITIONS && end < 0; i++)
		end = hotspot_leave_transition(slot, i);
	return end < 0 ? hotspot_leave_interpreted(slot) : end;
}

WALK_FUNCTION int hotspot_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct hotspot_cursor *cursor = &walk->cursor.hotspot;
	__u64 pc = walk->state.pc;
	/* An arm64 frame record may lie anywhere in its frame, so sp is not known. */
	if (walk->state.by_frame_pointer && ARCH_ARM64 && !hotspot_is_interpreter(walk, pc))
		return WALK_NO_RULE;
	int end;
	if (hotspot_is_interpreter(walk, pc)) {
		end = hotspot_leave_interpreter(slot, walk);
	} else if (!hotspot_find_blob(slot, pc - !walk->state.interrupted)) {
		return WALK_BAD_RETURN;
	} else {
		cursor->callee = cursor->blob.block;
		cursor->callee_size = cursor->blob.end - cursor->blob.block;
		bool is_method = cursor->blob.is_method;
		if (!is_method && !hotspot_push_blob(slot, pc - !walk->state.interrupted))
			return WALK_TOO_DEEP;
		end = is_method ? hotspot_leave_compiled(slot) : hotspot_leave_stub(slot, walk);
		if (end < 0)
			end = hotspot_search_caller(slot, walk,
						    is_method ? cursor->blob.frame_size : 0);
		if (!is_method)
			return end;
	}
	cursor->java_return = walk->state.pc;
	return end;
}
