/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tells the cursor's code from whatever takes its place later, and sends what names it. */
#pragma once
#include "bpf/runtimes/ruby_objects.h"
#include "bpf/unwind/hash.h"

#define RUBY_HASHED_BYTES 128

/*
 * Fills the cursor from the method entry at @address, and returns the type of its definition, or
 * -1. No two definitions ever have the same serial number, so no text need go into its hash.
 */
WALK_FUNCTION int ruby_read_entry(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !ruby_is_pointer(address))
		return -1;
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	struct ruby_method *method = (struct ruby_method *)walk->scratch;
	struct ruby_definition *definition = (struct ruby_definition *)(method + 1);
	RUBY_READ(walk, method, address);
	if ((method->flags & RUBY_INTERNAL_MASK) == RUBY_INTERNAL_VARIABLES && method->class) {
		address = method->class;
		RUBY_READ(walk, method, address);
	}
	if ((method->flags & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_METHOD ||
	    !RUBY_READ(walk, definition, method->definition))
		return -1;
	cursor->entry = address;
	cursor->class = method->class;
	cursor->function = definition->function;
	cursor->name = definition->name;
	cursor->entry_hash =
		hash_mix(hash_pair(definition->serial, method->class), definition->name);
	return (int)(definition->type & RUBY_DEFINITION_TYPE_MASK);
}

/* Of the end of the text, where names differ. Zero if it cannot be read. */
WALK_FUNCTION __u64 ruby_hash_string(walk_slot slot, __u64 string)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !ruby_find_text(slot, string))
		return 0;
	const struct ruby_cursor *cursor = &walk->cursor.ruby;
	__u64 hash = hash_mix(walk_seed(walk), cursor->text_size);
	__u64 size = cursor->text_size < RUBY_HASHED_BYTES ? cursor->text_size : RUBY_HASHED_BYTES;
	for (int i = 0; i < RUBY_HASHED_BYTES / 8; i++)
		walk->scratch[i] = 0;
	if (!walk_copy(walk, walk->scratch, size, cursor->text + cursor->text_size - size))
		return 0;
	for (int i = 0; i < RUBY_HASHED_BYTES / 8; i++)
		hash = hash_mix(hash, walk->scratch[i]);
	return hash;
}

/* Code has a path as it was given, or a pair of that and the real one, which may be nil. */
WALK_INLINE __u64 ruby_path_string(walk_slot slot, struct walk *walk, __u64 path)
{
	if (ruby_type(walk, path) != RUBY_TYPE_ARRAY)
		return path;
	__u64 real = ruby_item(slot, path, 1);
	return ruby_is_pointer(real) ? real : ruby_item(slot, path, 0);
}

/* Into the scratch area. Returns its address, or zero. */
WALK_INLINE __u64 ruby_read_body(struct walk *walk, __u64 address)
{
	struct ruby_iseq *iseq = (struct ruby_iseq *)walk->scratch;
	if (!RUBY_READ(walk, iseq, address) ||
	    (iseq->flags & RUBY_INTERNAL_MASK) != RUBY_INTERNAL_ISEQ)
		return 0;
	address = iseq->body;
	return RUBY_READ(walk, (struct ruby_body *)walk->scratch, address) ? address : 0;
}

/* Freed code's place is soon taken, and so are its strings' places, so their text has to go in. */
WALK_FUNCTION __u64 ruby_hash_scope(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !ruby_read_body(walk, walk->cursor.ruby.iseq))
		return 0;
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	const struct ruby_body *body = (const struct ruby_body *)walk->scratch;
	__u64 hash = hash_pair(body->instructions, body->nr_words);
	for (__u32 i = 0; i < sizeof(body->places) / 8; i++)
		hash = hash_mix(hash, body->places[i]);
	/* Or the compiler keeps every word on the stack, to mix them after the calls below. */
	__asm__ volatile("" : "+r"(hash));
	__u64 path = body->path, label = body->label;
	if (path != cursor->last_path) {
		cursor->last_path = path;
		cursor->path_hash = ruby_hash_string(slot, ruby_path_string(slot, walk, path));
	}
	__u64 label_hash = ruby_hash_string(slot, label);
	return label_hash && cursor->path_hash
		       ? hash_mix(hash_mix(hash, label_hash), cursor->path_hash)
		       : 0;
}

/* The cursor's code as a frame with no position. Its `detail` is zero if it cannot be read. */
WALK_INLINE struct frame ruby_identify(walk_slot slot, struct walk *walk)
{
	const struct ruby_cursor *cursor = &walk->cursor.ruby;
	struct frame frame = { cursor->entry, 0, FRAME_RUNTIME + cursor->kind };
	__u64 hash = cursor->entry_hash;
	if (cursor->kind >= RUBY_SCOPE) {
		frame.code = cursor->iseq | (cursor->entry ? hash << RUBY_ADDRESS_BITS : 0);
		hash = ruby_hash_scope(slot);
		if (hash && cursor->kind == RUBY_DEFINED_METHOD)
			hash = hash_mix(hash, cursor->entry_hash);
	}
	/* Workers that were forked alike go on to put different code in the same places. */
	if (hash)
		frame.detail = hash_mix(hash_mix(walk_seed(walk), walk->runtime.heir), hash) | 1;
	return frame;
}

WALK_FUNCTION int ruby_send_string(walk_slot slot, __u32 tag, __u64 string)
{
	struct walk *walk = walk_of(slot);
	return walk && ruby_find_text(slot, string) &&
	       walk_send(slot, tag, walk->cursor.ruby.text, walk->cursor.ruby.text_size);
}

/* True also if the class has no name. */
WALK_INLINE bool ruby_send_class(walk_slot slot, struct walk *walk)
{
	__u64 class = walk->cursor.ruby.class;
	/* A module's stand-in among a class's ancestors has the module for its class. */
	for (int i = 0; i < 2 && ruby_type(walk, class) == RUBY_TYPE_INCLUDED; i++)
		class = ruby_word(walk, class + __builtin_offsetof(struct ruby_object, class));
	__u32 tag = RUBY_PIECE_CLASS;
	if (ruby_type(walk, class) == RUBY_TYPE_CLASS &&
	    ruby_word(walk, class) & walk->runtime.ruby.at.singleton_flag) {
		tag = RUBY_PIECE_SINGLETON;
		class = ruby_property(slot, walk, class, RUBY_CLASS_ATTACHED);
	}
	__u32 type = ruby_type(walk, class);
	if (type != RUBY_TYPE_CLASS && type != RUBY_TYPE_MODULE)
		return true;
	__u64 name = ruby_property(slot, walk, class, RUBY_CLASS_NAME);
	return !ruby_is_pointer(name) || ruby_send_string(slot, tag, name);
}

/* The word of a body at one of the offsets in struct ruby_offsets. */
WALK_INLINE __u64 ruby_body_word(const struct ruby_body *body, __u32 offset)
{
	return body->places[(offset - __builtin_offsetof(struct ruby_body, places)) / 8 % 8];
}

WALK_INLINE __u64 ruby_ranks_size(__u64 nr_words)
{
	if (nr_words <= RUBY_DIRECT_RANKS)
		return (nr_words + RUBY_RANKS_PER_CELL - 1) / RUBY_RANKS_PER_CELL * 8;
	__u64 nr_blocks = (nr_words - RUBY_DIRECT_RANKS - 1) / RUBY_RANKS_PER_BLOCK + 1;
	return RUBY_DIRECT_RANKS / RUBY_RANKS_PER_CELL * 8ULL +
	       nr_blocks * sizeof(struct ruby_rank_block);
}

WALK_FUNCTION int ruby_send_lines(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !RUBY_READ(walk, (struct ruby_body *)walk->scratch, address))
		return 0;
	const struct ruby_offsets *at = &walk->runtime.ruby.at;
	const struct ruby_body *body = (const struct ruby_body *)walk->scratch;
	__u64 nr_lines = (__u32)ruby_body_word(body, at->nr_lines);
	if (walk_send(slot, RUBY_PIECE_LINES, ruby_body_word(body, at->lines),
		      nr_lines * at->line_size) &&
	    nr_lines > 1)
		walk_send(slot, RUBY_PIECE_LINES, ruby_body_word(body, at->line_ranks),
			  ruby_ranks_size(body->nr_words));
	return 0;
}

WALK_INLINE __u64 ruby_method_name(walk_slot slot, struct walk *walk)
{
	return ruby_id_string(slot, walk, ruby_id_serial(walk, walk->cursor.ruby.name));
}

#define RUBY_BODY_MEMBER(walk, body, member) \
	ruby_word(walk, (body) + __builtin_offsetof(struct ruby_body, member))

WALK_FUNCTION int ruby_send_code(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct ruby_cursor *cursor = &walk->cursor.ruby;
	if (!walk_send(slot, RUBY_PIECE_ENTRY, cursor->entry, 0) ||
	    (cursor->entry && !ruby_send_class(slot, walk)))
		return 0;
	if (cursor->kind == RUBY_C_METHOD)
		return ruby_send_string(slot, RUBY_PIECE_NAME, ruby_method_name(slot, walk));

	__u64 body = ruby_read_body(walk, cursor->iseq);
	if (!body ||
	    !ruby_send_string(slot, RUBY_PIECE_PATH,
			      ruby_path_string(slot, walk, RUBY_BODY_MEMBER(walk, body, path))) ||
	    !walk_send(slot, RUBY_PIECE_BODY, body, sizeof(struct ruby_body)))
		return 0;
	if (cursor->kind == RUBY_SCOPE &&
	    !ruby_send_string(slot, RUBY_PIECE_LABEL, RUBY_BODY_MEMBER(walk, body, label)))
		return 0;
	__u64 name = cursor->kind == RUBY_DEFINED_METHOD ? ruby_method_name(slot, walk)
							 : RUBY_BODY_MEMBER(walk, body, base_label);
	return ruby_send_string(slot, RUBY_PIECE_NAME, name) && ruby_send_lines(slot, body);
}
