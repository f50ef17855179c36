/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds what V8 has at a code address: built-in code, or a code object of its heap. */
#pragma once
#include "bpf/runtimes/support.h"

/* The heap's pages start at multiples of this, and so does a copy of the built-in code. */
#define V8_PAGE_SIZE (256ULL << 10)
#define V8_CODE_ALIGNMENT (ARCH_ARM64 ? 32ULL : 64ULL)
#define V8_PLACES_PER_LOOP 64
#define V8_MAX_BUILTINS_PAGES 16
/* Code addresses that are this close share a note of where their code starts. */
#define V8_HINT_SHIFT 9

WALK_INLINE __u64 v8_field(struct walk *walk, __u64 object, __u32 offset)
{
	return v8_is_object(object) ? peek_or_zero(walk, object - 1 + offset) : 0;
}

WALK_FUNCTION int v8_is_copy(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !fill_scratch(walk, address, V8_HEAD_WORDS * sizeof(__u64)))
		return false;
	__u64 hash = 0;
	for (int i = 0; i < V8_HEAD_WORDS; i++)
		hash = hash_mix(hash, walk->scratch[i]);
	return hash == walk->runtime.v8.builtins_head;
}

/* To make calls short, each isolate maps or copies the built-in code next to its own code. */
WALK_FUNCTION int v8_find_copy(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	__u64 start = address & ~(V8_PAGE_SIZE - 1);
	for (int i = 0; i < V8_MAX_BUILTINS_PAGES; i++, start -= V8_PAGE_SIZE) {
		if (address - start >= walk->runtime.v8.builtins_size)
			break;
		if (!v8_is_copy(slot, start))
			continue;
		__u64 *note = walk_thread_note(walk);
		if (note)
			*note = start;
		walk->cursor.v8.copy = start;
		return true;
	}
	return false;
}

/* The address in the file's own built-in code that @address stands for, or zero. */
WALK_INLINE __u64 v8_builtin_at(const struct walk *walk, __u64 address)
{
	const struct v8_layout *layout = &walk->runtime.v8;
	__u64 copy = walk->cursor.v8.copy;
	if (copy && address - copy < layout->builtins_size)
		return layout->builtins + (address - copy);
	return address - layout->builtins < layout->builtins_size ? address : 0;
}

/* Sets the cursor's code, supposing that @object is a Code. */
WALK_INLINE bool v8_read_code(struct walk *walk, __u64 object)
{
	const struct v8_offsets *at = &walk->runtime.v8.at;
	if (!v8_is_object(object) || !fill_scratch(walk, object - 1, 64))
		return false;
	struct v8_code *code = &walk->cursor.v8.code;
	code->object = object;
	code->start =
		at->code_start ? scratch_word(walk, at->code_start) : object - 1 + at->stream_bytes;
	code->data = scratch_word(walk, at->code_data);
	code->size = scratch_u32(walk, at->code_size);
	code->kind = scratch_u32(walk, at->code_flags) & V8_CODE_KIND_MASK;
	return true;
}

WALK_INLINE bool v8_code_holds(const struct walk *walk, __u64 address)
{
	const struct v8_code *code = &walk->cursor.v8.code;
	return code->start % V8_CODE_ALIGNMENT == 0 && address - code->start < code->size;
}

/* Sets the cursor's code if an object's instructions begin at @start. */
WALK_FUNCTION int v8_try_start(walk_slot slot, __u64 start)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct v8_layout *layout = &walk->runtime.v8;
	__u64 stream = start - layout->at.stream_bytes + 1;
	if ((__u16)v8_field(walk, v8_field(walk, stream, 0), V8_MAP_TYPE) != layout->stream_type)
		return false;
	__u64 code =
		layout->at.stream_code ? v8_field(walk, stream, layout->at.stream_code) : stream;
	return v8_read_code(walk, code) && walk->cursor.v8.code.start == start;
}

WALK_FUNCTION int v8_try_some_starts(walk_slot slot, __u64 start, __u64 lowest)
{
	for (int i = 0; i < V8_PLACES_PER_LOOP && start > lowest; i++, start -= V8_CODE_ALIGNMENT)
		if (v8_try_start(slot, start))
			return true;
	return false;
}

/*
 * Sets the cursor's code, or its copy. The function's own pointer would not do: it leads past code
 * that was entered in a loop or has been deoptimised, and from V8 13 to a table that has no symbol.
 */
WALK_FUNCTION int v8_find_code(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	__u64 *hint = walk ? walk_code_hint(walk, address >> V8_HINT_SHIFT) : NULL;
	if (!hint)
		return false;
	__u64 start = *hint, lowest = address & ~(V8_PAGE_SIZE - 1);
	if (start > lowest && start <= address && v8_try_start(slot, start) &&
	    v8_code_holds(walk, address))
		return true;
	if (!walk->cursor.v8.copy && v8_find_copy(slot, address))
		return false;
	start = address & ~(V8_CODE_ALIGNMENT - 1);
	for (__u64 i = 0; i < V8_PAGE_SIZE / V8_CODE_ALIGNMENT / V8_PLACES_PER_LOOP; i++) {
		if (v8_try_some_starts(slot, start, lowest)) {
			/* Code that starts this near is quickly found; its neighbour is not. */
			if (walk->cursor.v8.code.start >> V8_HINT_SHIFT != address >> V8_HINT_SHIFT)
				*hint = walk->cursor.v8.code.start;
			return v8_code_holds(walk, address);
		}
		start -= V8_PLACES_PER_LOOP * V8_CODE_ALIGNMENT;
		if (start <= lowest)
			break;
	}
	return false;
}

/* Whether the instruction before @address could be a call. */
WALK_FUNCTION int v8_follows_call(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	__u64 before = 0;
	if (!walk || !walk_peek(walk, address - 8, &before))
		return false;
	if (ARCH_ARM64)
		return address % 4 == 0 &&
		       (before >> 58 == 0x25 || (before >> 32 & 0xfffffc1f) == 0xd63f0000);
	/* To a distance, to a register, or through a register with 8 or 32 bits added. */
	return (before >> 24 & 0xff) == 0xe8 || (before >> 48 & 0xf8ff) == 0xd0ff ||
	       (before >> 40 & 0xf8ff) == 0x50ff || (before >> 16 & 0xf8ff) == 0x90ff;
}
