/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walks the Ruby frames of the current thread. */
#pragma once
#include "bpf/runtimes/support.h"

#include "bpf/runtimes/ruby_code.h"

#define RUBY_MAX_STACK_WORDS (1ULL << 28)
#define RUBY_MAX_NESTING 32

/* Sets the cursor if the variable at @variable points to a context that its thread is running. */
WALK_FUNCTION int ruby_try_context(walk_slot slot, __u64 variable)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return false;
	const struct ruby_offsets *at = &walk->runtime.ruby.at;
	struct ruby_context *context = (struct ruby_context *)walk->scratch;
	__u64 address = ruby_word(walk, variable);
	if (!ruby_is_pointer(address) || !RUBY_READ(walk, context, address) ||
	    context->stack_words > RUBY_MAX_STACK_WORDS ||
	    context->frame - context->stack >= 8 * context->stack_words ||
	    ruby_word(walk, context->thread + at->thread_context) != address)
		return false;
	walk->cursor.ruby.frame = context->frame;
	walk->cursor.ruby.outermost = context->stack + 8 * context->stack_words - at->frame_size;
	return true;
}

#define RUBY_LOCALS_PER_LOOP 32

/* Returns the variable that set the cursor, or zero. */
WALK_FUNCTION __u64 ruby_try_some_locals(walk_slot slot, __u64 variable, __u64 end)
{
	for (int i = 0; i < RUBY_LOCALS_PER_LOOP && variable < end; i++, variable += 8)
		if (ruby_try_context(slot, variable))
			return variable;
	return 0;
}

/* From 3.3 a stripped Ruby does not say which of its thread-local variables has the context. */
WALK_FUNCTION __u64 ruby_search_locals(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct ruby_locals *locals = &walk->runtime.ruby.locals;
	__u64 start = walk->state.thread_pointer, found = 0;
	if (locals->vector_entry)
		start = ruby_word(walk,
				  ruby_word(walk, start + locals->vector) + locals->vector_entry);
	if (!ruby_is_pointer(start))
		return 0;
	start += locals->offset;
	__u64 end = start + locals->size;
	for (int i = 0; i < RUBY_MAX_LOCALS / 8 / RUBY_LOCALS_PER_LOOP && start < end && !found;
	     i++) {
		found = ruby_try_some_locals(slot, start, end);
		start += 8ULL * RUBY_LOCALS_PER_LOOP;
	}
	return found;
}

WALK_FUNCTION int ruby_begin(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 *note = walk ? walk_thread_note(walk) : NULL;
	if (!note)
		return false;
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	*cursor = (struct ruby_cursor){ 0 };
	if (!*note || !ruby_try_context(slot, *note))
		*note = ruby_search_locals(slot);
	/* The outermost frame only stands in for a caller. */
	return cursor->frame < cursor->outermost;
}

/* A block has its method's entry in the environment of the scope that it was written in. */
WALK_FUNCTION int ruby_find_entry(walk_slot slot, __u64 method, __u64 outer, __u64 flags)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return -1;
	struct ruby_environment *environment = (struct ruby_environment *)walk->scratch;
	*environment = (struct ruby_environment){ method, outer, flags };
	for (int i = 0; i < RUBY_MAX_NESTING; i++) {
		outer = environment->flags & RUBY_IS_OUTERMOST_SCOPE ? 0
								     : environment->outer & ~3ULL;
		int type = ruby_read_entry(slot, environment->method);
		if (type >= 0 || !outer || !RUBY_READ(walk, environment, outer - 16))
			return type;
	}
	return -1;
}

/* Makes the frame with @flags the cursor's code. @type is that of its method's definition. */
WALK_INLINE void ruby_classify(struct ruby_cursor *cursor, __u64 flags, int type)
{
	__u32 kind = flags & RUBY_KIND_MASK;
	cursor->kind = RUBY_SCOPE;
	if (kind == RUBY_KIND_C_METHOD)
		cursor->kind = RUBY_C_METHOD;
	else if (kind == RUBY_KIND_METHOD && type == RUBY_DEFINED_IN_RUBY)
		cursor->kind = RUBY_METHOD;
	else if (flags & RUBY_IS_DEFINED_METHOD && type == RUBY_DEFINED_BY_BLOCK)
		cursor->kind = RUBY_DEFINED_METHOD;
	if (type < 0 || (cursor->kind == RUBY_SCOPE && type != RUBY_DEFINED_IN_RUBY))
		cursor->entry = cursor->entry_hash = 0;
}

WALK_INLINE int ruby_push(walk_slot slot, struct walk *walk, __u64 flags, __u32 extra)
{
	const struct ruby_cursor *cursor = &walk->cursor.ruby;
	struct frame frame = ruby_identify(slot, walk);
	if (!WALK_CAN_SEND && cursor->kind >= RUBY_SCOPE && cursor->entry)
		push_frame(walk, FRAME_RUNTIME + RUBY_ENTRY_OF_SCOPE,
			   (frame.code & ~RUBY_ADDRESS_MASK) | cursor->entry, frame.detail);
	frame.ends_call = (flags & RUBY_ENTERS_LOOP) != 0;
	frame.extra = cursor->kind == RUBY_C_METHOD ? cursor->function : extra;
	if (!push_runtime_frame(walk, frame))
		return WALK_TOO_DEEP;
	if (frame.detail && walk_is_new_code(slot, frame.code, frame.detail))
		ruby_send_code(slot);
	return WALK_GOES_ON;
}

/* Compiled code writes down where it is only when it calls out. */
WALK_INLINE __u32 ruby_position(const struct walk *walk, const struct ruby_frame *frame)
{
	const struct ruby_layout *layout = &walk->runtime.ruby;
	bool is_compiled = frame->last_words[layout->at.frame_jit_return / 8 % 2] != 0;
	if (is_compiled && walk->cursor.ruby.nr_steps == 1 &&
	    walk->state.pc - layout->bytecode_loop >= layout->bytecode_loop_size)
		return RUBY_NO_POSITION;
	return frame->pc / 8 % RUBY_NO_POSITION;
}

WALK_INLINE int ruby_take_frame(walk_slot slot, struct walk *walk)
{
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	struct ruby_frame *frame = (struct ruby_frame *)walk->scratch;
	struct ruby_environment *environment = (struct ruby_environment *)(frame + 1);
	if (!RUBY_READ(walk, frame, cursor->frame) ||
	    !RUBY_READ(walk, environment, frame->environment - 16))
		return WALK_BAD_READ;
	__u64 flags = environment->flags;
	switch (flags & RUBY_KIND_MASK) {
	case RUBY_KIND_C_BLOCK:
	case RUBY_KIND_DUMMY:
		return WALK_GOES_ON;
	case RUBY_KIND_TOP:
		/* An extension is being loaded. */
		if (!frame->pc)
			return WALK_GOES_ON;
		break;
	case RUBY_KIND_METHOD:
	case RUBY_KIND_BLOCK:
	case RUBY_KIND_CLASS:
	case RUBY_KIND_C_METHOD:
	case RUBY_KIND_EVAL:
	case RUBY_KIND_RESCUE:
		break;
	default:
		return WALK_BAD_READ;
	}
	__u32 position = ruby_position(walk, frame);
	cursor->iseq = frame->iseq;
	ruby_classify(cursor, flags,
		      ruby_find_entry(slot, environment->method, environment->outer, flags));
	return ruby_push(slot, walk, flags, position);
}

WALK_FUNCTION int ruby_step(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	/* Frames that are passed over use up steps too. */
	int end =
		++cursor->nr_steps > MAX_FRAMES_AHEAD ? WALK_TOO_DEEP : ruby_take_frame(slot, walk);
	cursor->frame += walk->runtime.ruby.at.frame_size;
	if (!end && cursor->frame >= cursor->outermost)
		end = WALK_ROOT;
	return end ? go_on_natively(walk, end) : WALK_GOES_ON;
}
