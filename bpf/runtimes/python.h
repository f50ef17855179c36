/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walks the Python frames of the current thread. */
#pragma once
#include "bpf/runtimes/python_fingerprint.h"
#include "bpf/runtimes/support.h"

#define PYTHON_MAX_INTERPRETERS 32
#define PYTHON_THREADS_PER_LOOP 32
#define PYTHON_MAX_THREADS 2048
/* pthread_self() is the thread pointer, or on arm64 the start of a struct that ends there. */
#define PYTHON_MAX_PTHREAD_SIZE 4096

WALK_INLINE __u32 furthest(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

/* Sets the cursor if the thread state at @thread is this thread's and is running Python code. */
WALK_FUNCTION int python_try_thread(walk_slot slot, __u64 thread)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct python_offsets *at = &walk->runtime.python.at;
	struct python_cursor *cursor = &walk->cursor.python;
	__u64 id = peek_or_zero(walk, thread + at->thread_id);
	if (walk->state.thread_pointer - id >= PYTHON_MAX_PTHREAD_SIZE)
		return false;
	if (at->thread_cframe) {
		cursor->cframe = peek_or_zero(walk, thread + at->thread_cframe);
		cursor->frame = peek_or_zero(walk, cursor->cframe + at->cframe_frame);
	} else {
		cursor->frame = peek_or_zero(walk, thread + at->thread_frame);
	}
	/* From 3.15 a thread that runs nothing still has a frame. */
	if (at->thread_base_frame &&
	    cursor->frame == peek_or_zero(walk, thread + at->thread_base_frame))
		cursor->frame = 0;
	return cursor->frame != 0;
}

/* Returns the thread state that set the cursor, or the next one to try. */
WALK_FUNCTION __u64 python_try_some_threads(walk_slot slot, __u64 thread)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	for (int i = 0; i < PYTHON_THREADS_PER_LOOP && thread; i++) {
		if (walk->cursor.python.nr_tried >= PYTHON_MAX_THREADS)
			return 0;
		walk->cursor.python.nr_tried++;
		if (python_try_thread(slot, thread))
			break;
		thread = peek_or_zero(walk, thread + walk->runtime.python.at.thread_next);
	}
	return thread;
}

WALK_FUNCTION __u64 python_search_threads(walk_slot slot, __u64 interpreter)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u64 thread =
		peek_or_zero(walk, interpreter + walk->runtime.python.at.interpreter_threads);
	for (int i = 0; i < PYTHON_MAX_THREADS / PYTHON_THREADS_PER_LOOP && thread; i++) {
		thread = python_try_some_threads(slot, thread);
		if (walk->cursor.python.frame)
			return thread;
	}
	return 0;
}

WALK_INLINE __u64 *python_state_at(struct python_cursor *cursor, __u64 place)
{
	/* Or the compiler drops the mask, which an old verifier needs. */
	__asm__ volatile("" : "+r"(place));
	return &cursor->states[place % PYTHON_MAX_NESTED];
}

/* Notes this thread's state in @interpreter, if it runs code there. Returns the next interpreter.
 */
WALK_FUNCTION __u64 python_search_interpreter(walk_slot slot, __u64 interpreter)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u64 thread = python_search_threads(slot, interpreter);
	struct python_cursor *cursor = &walk->cursor.python;
	if (thread && cursor->nr_states < PYTHON_MAX_NESTED)
		*python_state_at(cursor, cursor->nr_states++) = thread;
	cursor->frame = 0;
	return peek_or_zero(walk, interpreter + walk->runtime.python.at.interpreter_next);
}

WALK_INLINE bool python_enter_next_state(walk_slot slot, struct python_cursor *cursor)
{
	return cursor->nr_entered < cursor->nr_states &&
	       python_try_thread(slot, *python_state_at(cursor, cursor->nr_entered++));
}

/*
 * The lists are searched rather than thread-local storage, whose place depends on the C library and
 * which is empty while the GIL is released. They have the newest interpreter first, which is the
 * order in which their calls nest.
 */
WALK_FUNCTION int python_begin(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct python_layout *layout = &walk->runtime.python;
	struct python_cursor *cursor = &walk->cursor.python;
	*cursor = (struct python_cursor){ 0 };
	__u64 *note = walk_thread_note(walk);
	if (!note)
		return false;
	__u64 interpreter = peek_or_zero(walk, layout->runtime + layout->at.runtime_interpreters);
	/* The noted state may have been freed, and the start of its memory put to another use. */
	__u64 noted = *note;
	if (noted && !peek_or_zero(walk, interpreter + layout->at.interpreter_next) &&
	    peek_or_zero(walk, noted + layout->at.thread_interpreter) == interpreter &&
	    python_try_thread(slot, noted))
		return true;
	for (int i = 0; i < PYTHON_MAX_INTERPRETERS && interpreter; i++)
		interpreter = python_search_interpreter(slot, interpreter);
	*note = cursor->states[0];
	return python_enter_next_state(slot, cursor);
}

/* Where a string's text starts, and above that its size; zero if it cannot be read. */
WALK_FUNCTION __u64 python_measure(walk_slot slot, __u64 string)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct python_layout *layout = &walk->runtime.python;
	if (!fill_scratch(walk, string, layout->at.string_state + 4))
		return 0;
	struct python_text text =
		python_text_of(layout, scratch_u32(walk, layout->at.string_state));
	return scratch_word(walk, layout->at.string_length) * text.width << 8 | text.offset;
}

WALK_FUNCTION __u64 python_hash_string(walk_slot slot, __u64 string)
{
	struct walk *walk = walk_of(slot);
	__u64 measure = python_measure(slot, string);
	if (!walk || !measure)
		return 0;
	__u64 size = measure >> 8, hashed = size < PYTHON_HASHED_BYTES ? size : PYTHON_HASHED_BYTES;
	for (int i = 0; i < PYTHON_HASHED_BYTES / 8; i++)
		walk->scratch[i] = 0;
	if (!fill_scratch(walk, string + measure % 256 + size - hashed, hashed))
		return 0;
	return python_hash_text(walk_seed(walk), size, walk->scratch);
}

WALK_FUNCTION int python_send_string(walk_slot slot, __u32 tag, __u64 string)
{
	__u64 measure = python_measure(slot, string);
	return measure && walk_send(slot, tag, string, measure % 256 + (measure >> 8));
}

WALK_INLINE __u32 python_code_size(const struct python_offsets *at)
{
	return furthest(at->code_lines, at->code_name) + 8;
}

WALK_FUNCTION int python_send_code(walk_slot slot, __u64 code)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct python_offsets *at = &walk->runtime.python.at;
	walk_send(slot, PYTHON_CODE, code, python_code_size(at));
	python_send_string(slot, PYTHON_NAME, peek_or_zero(walk, code + at->code_name));
	python_send_string(slot, PYTHON_FILE, peek_or_zero(walk, code + at->code_file));
	__u64 lines = peek_or_zero(walk, code + at->code_lines);
	walk_send(slot, PYTHON_LINES, lines,
		  at->bytes_data + peek_or_zero(walk, lines + at->object_size));
	/* Where a code object has no qualified name, the agent looks for it among the globals. */
	if (at->frame_globals)
		walk_send(slot, PYTHON_GLOBALS, walk->cursor.python.frame + at->frame_globals, 8);
	return 0;
}

/*
 * Sets the cursor's fingerprint. A freed code object's place is soon taken by another, and so are
 * its strings' places, so their text has to go in.
 */
WALK_FUNCTION int python_identify(walk_slot slot, __u64 code)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct python_offsets *at = &walk->runtime.python.at;
	struct python_cursor *cursor = &walk->cursor.python;
	if (!fill_scratch(walk, code, python_code_size(at)))
		return false;
	__u64 name = scratch_word(walk, at->code_name), file = scratch_word(walk, at->code_file);
	__u64 shape = python_shape(walk_seed(walk), name, file, scratch_word(walk, at->code_lines),
				   scratch_word(walk, at->object_size),
				   scratch_u32(walk, at->code_first_line));
	if (file != cursor->last_file) {
		cursor->last_file = file;
		cursor->file_hash = python_hash_string(slot, file);
	}
	cursor->last_code = code;
	cursor->last_fingerprint =
		python_fingerprint(shape, python_hash_string(slot, name), cursor->file_hash);
	if (walk_is_new_code(slot, code, cursor->last_fingerprint))
		python_send_code(slot, code);
	return true;
}

/* In bytes, for the frame that is in the scratch area. */
WALK_FUNCTION __u32 python_instruction(walk_slot slot, __u64 code)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return PYTHON_NOT_STARTED;
	const struct python_layout *layout = &walk->runtime.python;
	const struct python_offsets *at = &layout->at;
	__u64 offset = (__u64)scratch_u32(walk, at->frame_instruction)
		       << (layout->instruction_shift % 2);
	if (at->code_bytecode) {
		__u64 start = code + at->code_bytecode;
		/* With no GIL, each thread runs a copy of the bytecode. */
		__u64 copy =
			at->frame_bytecode_copy ? scratch_u32(walk, at->frame_bytecode_copy) : 0;
		if (copy)
			start = peek_or_zero(walk,
					     peek_or_zero(walk, code + at->code_bytecode_copies) +
						     8 + 8 * copy);
		offset = scratch_word(walk, at->frame_instruction) - start;
	}
	return offset < PYTHON_NOT_STARTED ? offset : PYTHON_NOT_STARTED;
}

WALK_INLINE bool python_push(walk_slot slot, struct walk *walk)
{
	const struct python_layout *layout = &walk->runtime.python;
	struct python_cursor *cursor = &walk->cursor.python;
	/* From 3.14 the low bits of a reference are tags. */
	__u64 code = scratch_word(walk, layout->at.frame_code) & ~7ULL;
	struct frame frame = { code, 0, FRAME_RUNTIME, layout->frame_style == PYTHON_FRAME_PER_CALL,
			       python_instruction(slot, code) };
	/* A code object that cannot be read keeps its place in the stack, with no name. */
	if (code == cursor->last_code || python_identify(slot, code))
		frame.detail = cursor->last_fingerprint;
	return push_runtime_frame(walk, frame);
}

WALK_FUNCTION int python_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	const struct python_layout *layout = &walk->runtime.python;
	const struct python_offsets *at = &layout->at;
	struct python_cursor *cursor = &walk->cursor.python;
	__u64 address = cursor->frame;
	__u32 size = furthest(at->frame_instruction, at->frame_entry) / 8 * 8 + 8;
	if (!fill_scratch(walk, address, size))
		return go_on_natively(walk, WALK_BAD_READ);
	__u64 previous = scratch_word(walk, at->frame_previous);
	__u8 entry = scratch_byte(walk, at->frame_entry);

	bool has_room;
	if (layout->frame_style == PYTHON_ENTRY_FRAMES && entry >= layout->entry_owner) {
		has_room = push_anchor(walk, address);
	} else {
		has_room = python_push(slot, walk);
		if (has_room && layout->frame_style == PYTHON_ENTRY_FLAGS && entry) {
			has_room = push_anchor(walk, cursor->cframe);
			cursor->cframe = peek_or_zero(walk, cursor->cframe + at->cframe_previous);
		}
	}
	cursor->frame = previous;
	if (!has_room)
		return go_on_natively(walk, WALK_TOO_DEEP);
	if (previous || python_enter_next_state(slot, cursor))
		return WALK_GOES_ON;
	return go_on_natively(walk, WALK_ROOT);
}
