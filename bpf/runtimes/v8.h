/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Walks V8's frames. All of them keep a frame pointer, so the work lies in saying what each one is,
 * and in finding the caller of code that was stopped with no frame of its own.
 */
#pragma once
#include "bpf/runtimes/v8_code.h"
#include "bpf/unwind/frame_pointer.h"

/* Distances below the frame pointer. The first holds a context, or else the frame's type. */
#define V8_FRAME_MARKER 8
#define V8_FRAME_FUNCTION 16
#define V8_FRAME_BYTECODE 32
#define V8_FRAME_BYTECODE_OFFSET 40

/* By DWARF number. */
#define V8_FUNCTION_REGISTER (ARCH_ARM64 ? 1 : 5)
#define V8_BYTECODE_REGISTER (ARCH_ARM64 ? 20 : 12)
#define V8_OFFSET_REGISTER (ARCH_ARM64 ? 19 : 9)

WALK_FUNCTION int v8_begin(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const __u64 *note = walk_thread_note(walk);
	__u64 copy = note ? *note : 0;
	walk->cursor.v8.copy = copy && v8_is_copy(slot, copy) ? copy : 0;
	return false;
}

WALK_INLINE __u64 v8_slot(walk_slot slot, struct walk *walk, __u64 address)
{
	__u64 word = 0;
	return walk_read(slot, walk, address, &word) ? word : 0;
}

WALK_INLINE __u64 v8_register(walk_slot slot, struct walk *walk, __u32 number)
{
	__u64 value = 0;
	return get_register(slot, walk, number, &value) ? 0 : value;
}

/* Sets the cursor's function. False for a built-in one, which has a number in place of code. */
WALK_FUNCTION int v8_read_function(walk_slot slot, __u64 function)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct v8_offsets *at = &walk->runtime.v8.at;
	struct v8_cursor *cursor = &walk->cursor.v8;
	cursor->shared = v8_field(walk, function, at->function_shared);
	if (!v8_is_object(cursor->shared) || !fill_scratch(walk, cursor->shared - 1, 64))
		return false;
	cursor->shared_data = scratch_word(walk, V8_SHARED_DATA);
	if (!v8_is_object(cursor->shared_data))
		return false;
	__u64 script_id = v8_field(walk, scratch_word(walk, at->shared_script), V8_SCRIPT_ID);
	cursor->fingerprint = v8_fingerprint(script_id, scratch_u32(walk, at->shared_number));
	return true;
}

/* Returns an enum v8_frame_shape. For a script's frame it sets the cursor. */
WALK_FUNCTION int v8_read_frame(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return V8_FRAME_UNBUILT;
	const struct v8_layout *layout = &walk->runtime.v8;
	struct v8_cursor *cursor = &walk->cursor.v8;
	__u64 fp = v8_register(slot, walk, REG_FP), size = fp - walk->state.registers[REG_SP];
	if (size < V8_FRAME_MARKER || size > MAX_FRAME_SIZE)
		return V8_FRAME_UNBUILT;
	__u64 marker = v8_slot(slot, walk, fp - V8_FRAME_MARKER);
	if (marker == layout->wasm_marker)
		return V8_FRAME_WASM;
	if (!v8_is_object(marker))
		return marker == layout->regexp_marker ? V8_FRAME_REGEXP : V8_FRAME_INTERNAL;
	if (size < V8_FRAME_FUNCTION)
		return V8_FRAME_UNBUILT;
	__u64 function = v8_slot(slot, walk, fp - V8_FRAME_FUNCTION);
	/* Before it had a marker, a regular expression's frame began with a string and an index. */
	if (!v8_is_object(function) || function >> 32 == 0)
		return V8_FRAME_REGEXP;
	if (!v8_read_function(slot, function))
		return V8_FRAME_INTERNAL;
	cursor->bytecode = cursor->bytecode_offset = 0;
	if (size >= V8_FRAME_BYTECODE_OFFSET) {
		cursor->bytecode = v8_slot(slot, walk, fp - V8_FRAME_BYTECODE);
		cursor->bytecode_offset = v8_slot(slot, walk, fp - V8_FRAME_BYTECODE_OFFSET);
	}
	return V8_FRAME_SCRIPT;
}

WALK_FUNCTION int v8_push(walk_slot slot, __u32 tier, __u64 object, __u32 detail, __u64 offset)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct frame frame = { .code = (object & ~V8_TIER_MASK) | tier,
			       .detail = detail,
			       .kind = FRAME_RUNTIME,
			       .extra = offset < V8_MAX_OFFSET ? offset : V8_MAX_OFFSET };
	if (object) {
		frame.code |= walk->thread_id << V8_THREAD_SHIFT;
		frame.kind = FRAME_RUNTIME + (walk->thread_id >> V8_THREAD_LOW_BITS & 63);
	}
	/* Names come from the live heap, so the agent should look before that changes. */
	walk_hasten_if_new(slot, walk, frame);
	return push_runtime_frame(walk, frame) ? WALK_GOES_ON : WALK_TOO_DEEP;
}

/* What the v8_push_... functions return when the code is not the frame's. */
#define V8_NOT_ITS_CODE (-1)

/* By the time of a late walk, another function may lie where the frame points. */
WALK_INLINE int v8_push_function(walk_slot slot, const struct v8_cursor *cursor)
{
	if (WALK_IS_LATE)
		return v8_push(slot, V8_UNKNOWN, 0, 0, 0);
	return v8_push(slot, V8_FUNCTION, cursor->shared, cursor->fingerprint, 0);
}

WALK_FUNCTION int v8_push_interpreted(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct v8_offsets *at = &walk->runtime.v8.at;
	const struct v8_cursor *cursor = &walk->cursor.v8;
	if (!v8_is_object(cursor->bytecode) || !v8_is_integer(cursor->bytecode_offset))
		return V8_NOT_ITS_CODE;
	/* The function holds its bytecode itself, or through baseline code or a wrapper. */
	if (cursor->shared_data != cursor->bytecode &&
	    v8_field(walk, cursor->shared_data, at->code_data) != cursor->bytecode &&
	    v8_field(walk, cursor->shared_data, V8_WRAPPED) != cursor->bytecode)
		return V8_NOT_ITS_CODE;
	return v8_push(slot, V8_INTERPRETED, cursor->shared, cursor->fingerprint,
		       (cursor->bytecode_offset >> 32) - (at->bytecode_bytes - 1));
}

/* For the cursor's code. Any function will do if @shared is zero. */
WALK_FUNCTION int v8_push_optimized(walk_slot slot, __u64 address, __u64 shared)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct v8_layout *layout = &walk->runtime.v8;
	const struct v8_code *code = &walk->cursor.v8.code;
	if (code->kind <= layout->baseline_kind || !v8_is_object(code->data) ||
	    !fill_scratch(walk, code->data - 1, 80) || !scratch_word(walk, 8))
		return V8_NOT_ITS_CODE;
	__u64 owner = scratch_word(walk, layout->at.deopt_shared);
	if (shared && shared != (layout->wraps_shared ? v8_field(walk, owner, V8_WRAPPED) : owner))
		return V8_NOT_ITS_CODE;
	__u32 number = scratch_word(walk, layout->at.deopt_number) >> 32;
	return v8_push(slot, V8_OPTIMIZED, code->object, number, address - code->start);
}

WALK_FUNCTION int v8_push_baseline(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct v8_cursor *cursor = &walk->cursor.v8;
	if (!v8_read_code(walk, cursor->shared_data) ||
	    cursor->code.kind != walk->runtime.v8.baseline_kind || !v8_code_holds(walk, address))
		return V8_NOT_ITS_CODE;
	return v8_push(slot, V8_BASELINE, cursor->shared, cursor->fingerprint,
		       address - cursor->code.start);
}

/* Pushes the script's frame that the cursor holds, if @address is in code that can run it. */
WALK_INLINE int v8_push_script(walk_slot slot, struct walk *walk, __u64 address)
{
	if (v8_builtin_at(walk, address))
		return v8_push_interpreted(slot);
	int end = v8_push_baseline(slot, address);
	if (end != V8_NOT_ITS_CODE)
		return end;
	if (!v8_find_code(slot, address))
		return v8_builtin_at(walk, address) ? v8_push_interpreted(slot) : V8_NOT_ITS_CODE;
	/* Under --interpreted-frames-native-stack, each function has a copy of the interpreter. */
	if (walk->cursor.v8.code.kind < V8_REGEXP_KIND)
		return v8_push_interpreted(slot);
	return v8_push_optimized(slot, address, walk->cursor.v8.shared);
}

/* Where code that has no frame may have its return address: the first or the second guess. */
WALK_FUNCTION __u64 v8_guess_return(walk_slot slot, __u64 guess)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u64 sp = walk->state.registers[REG_SP], address = v8_slot(slot, walk, sp + 8 * guess);
	if (ARCH_ARM64 && !guess)
		address = v8_register(slot, walk, ARM64_LR);
	address &= walk->address_mask;
	return v8_follows_call(slot, address) ? address : 0;
}

/* The frame pointer leads to the frame of the code that called the leaf. */
WALK_INLINE int v8_push_caller(walk_slot slot, struct walk *walk)
{
	struct v8_cursor *cursor = &walk->cursor.v8;
	if (cursor->shape != V8_FRAME_SCRIPT)
		return WALK_GOES_ON;
	/* The interpreter writes its place to the frame only before a call. */
	__u64 offset = v8_register(slot, walk, V8_OFFSET_REGISTER);
	if (v8_register(slot, walk, V8_BYTECODE_REGISTER) == cursor->bytecode &&
	    offset - (walk->runtime.v8.at.bytecode_bytes - 1) <
		    v8_field(walk, cursor->bytecode, 8) >> 32)
		cursor->bytecode_offset = offset << 32;
	for (int guess = 0; guess < 2; guess++) {
		__u64 address = v8_guess_return(slot, guess);
		int end = address ? v8_push_script(slot, walk, address - 1) : V8_NOT_ITS_CODE;
		if (end != V8_NOT_ITS_CODE)
			return end;
	}
	return v8_push_function(slot, cursor);
}

/* Code that is not JavaScript is named as any native code is, or by a perf map. */
WALK_INLINE int v8_push_native(struct walk *walk, __u64 address)
{
	if (!v8_builtin_at(walk, address))
		note_anonymous_code(walk);
	return push_frame(walk, FRAME_POINTER, address, 0) ? WALK_GOES_ON : WALK_TOO_DEEP;
}

/* For compiled code whose frame is not, or not yet, what the frame pointer leads to. */
WALK_INLINE int v8_push_by_code(walk_slot slot, struct walk *walk, __u64 address)
{
	const struct v8_cursor *cursor = &walk->cursor.v8;
	if (cursor->code.kind == V8_REGEXP_KIND)
		return v8_push(slot, V8_REGEXP, 0, 0, 0);
	if (cursor->code.kind < walk->runtime.v8.baseline_kind)
		return v8_push_native(walk, address);
	int end = V8_NOT_ITS_CODE;
	if (walk->state.interrupted) {
		end = v8_push_optimized(slot, address, 0);
		if (end == V8_NOT_ITS_CODE &&
		    v8_read_function(slot, v8_register(slot, walk, V8_FUNCTION_REGISTER)))
			end = v8_push_baseline(slot, address);
	}
	return end == V8_NOT_ITS_CODE ? v8_push(slot, V8_UNKNOWN, 0, 0, 0) : end;
}

/* Pushes the code at @address. Sets the cursor's shape to unbuilt if that dealt with the frame. */
WALK_INLINE int v8_push_code(walk_slot slot, struct walk *walk, __u64 address)
{
	struct v8_cursor *cursor = &walk->cursor.v8;
	bool is_leaf = walk->state.interrupted;
	if (cursor->shape == V8_FRAME_SCRIPT && !(is_leaf && v8_builtin_at(walk, address))) {
		int end = v8_push_script(slot, walk, address);
		if (end == V8_NOT_ITS_CODE && !is_leaf)
			end = v8_push_function(slot, cursor);
		if (end != V8_NOT_ITS_CODE) {
			cursor->shape = V8_FRAME_UNBUILT;
			return end;
		}
	}
	bool may_be_object =
		is_leaf ? cursor->shape != V8_FRAME_WASM : cursor->shape == V8_FRAME_REGEXP;
	if (!v8_builtin_at(walk, address) && may_be_object && v8_find_code(slot, address)) {
		int end = v8_push_by_code(slot, walk, address);
		cursor->shape = v8_read_frame(slot);
		return end;
	}
	if (!cursor->copy && !v8_builtin_at(walk, address) && cursor->shape != V8_FRAME_WASM)
		v8_find_copy(slot, address);
	__u64 builtin = v8_builtin_at(walk, address);
	return v8_push_native(walk, builtin ? builtin : address);
}

WALK_FUNCTION int v8_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	walk->cursor.v8.shape = v8_read_frame(slot);
	int end = v8_push_code(slot, walk, walk->state.pc - !walk->state.interrupted);
	if (!end && walk->state.interrupted)
		end = v8_push_caller(slot, walk);
	return end ? end : follow_frame_pointer(slot);
}

/* A late walk has no note of where the thread's copy of the built-in code is. */
WALK_INLINE bool v8_claims(walk_slot slot, const struct walk *walk)
{
	return v8_builtin_at(walk, walk->state.pc) ||
	       (WALK_IS_LATE && !walk->cursor.v8.copy && v8_find_copy(slot, walk->state.pc));
}
