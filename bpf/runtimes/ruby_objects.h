/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads Ruby's arrays, strings, symbols and classes. This and ruby_code.h need only walk_of(),
 * walk_copy(), walk_seed() and walk_send(), so that the agent can run them on a live process too.
 */
#pragma once
#include <stdbool.h>

#include "bpf/runtimes/ruby_types.h"
#include "bpf/unwind/state.h"

#define RUBY_IDS_PER_PAGE 512
#define RUBY_ID_SCOPE_BITS 4
/* How many of a class's instance variables are searched for its name. */
#define RUBY_MAX_CLASS_VARIABLES 256

#define RUBY_READ(walk, object, address) walk_copy(walk, object, sizeof(*(object)), address)

WALK_INLINE __u64 ruby_word(struct walk *walk, __u64 address)
{
	__u64 word = 0;
	RUBY_READ(walk, &word, address);
	return word;
}

/* Small integers, nil and their like stand for themselves. A failed read of one would be slow. */
WALK_INLINE bool ruby_is_pointer(__u64 value)
{
	return value >= 4096 && value % 8 == 0;
}

WALK_INLINE __u32 ruby_type(struct walk *walk, __u64 object)
{
	return ruby_is_pointer(object) ? ruby_word(walk, object) & RUBY_TYPE_MASK : 0;
}

/* Zero if there is no such item. */
WALK_FUNCTION __u64 ruby_item(walk_slot slot, __u64 address, __u64 index)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !ruby_is_pointer(address))
		return 0;
	struct ruby_array *array = (struct ruby_array *)walk->scratch;
	if (!RUBY_READ(walk, array, address) || (array->flags & RUBY_TYPE_MASK) != RUBY_TYPE_ARRAY)
		return 0;
	if (array->flags & RUBY_ARRAY_IS_EMBEDDED) {
		array->len = (array->flags & walk->runtime.ruby.at.array_length_mask) >>
			     RUBY_ARRAY_LENGTH_SHIFT;
		array->items = address + __builtin_offsetof(struct ruby_array, len);
	}
	return index < array->len ? ruby_word(walk, array->items + 8 * index) : 0;
}

/* Makes it the cursor's string. */
WALK_FUNCTION int ruby_find_text(walk_slot slot, __u64 address)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !ruby_is_pointer(address))
		return false;
	const struct ruby_offsets *at = &walk->runtime.ruby.at;
	struct ruby_cursor *cursor = &walk->cursor.ruby;
	struct ruby_string *string = (struct ruby_string *)walk->scratch;
	if (!RUBY_READ(walk, string, address))
		return false;
	cursor->text = string->text;
	cursor->text_size = string->len;
	if (!(string->flags & RUBY_STRING_IS_APART)) {
		cursor->text = address + at->string_embedded;
		if (at->string_length_mask)
			cursor->text_size = (string->flags & at->string_length_mask) >>
					    RUBY_STRING_LENGTH_SHIFT;
	}
	return (string->flags & RUBY_TYPE_MASK) == RUBY_TYPE_STRING;
}

WALK_INLINE __u64 ruby_id_serial(const struct walk *walk, __u64 id)
{
	return id > walk->runtime.ruby.at.last_operator ? id >> RUBY_ID_SCOPE_BITS : id;
}

WALK_INLINE __u64 ruby_id_string(walk_slot slot, struct walk *walk, __u64 serial)
{
	__u64 pages = ruby_word(walk, walk->runtime.ruby.symbols);
	/* Each ID has its string and then its symbol. */
	return ruby_item(slot, ruby_item(slot, pages, serial / RUBY_IDS_PER_PAGE),
			 serial % RUBY_IDS_PER_PAGE * 2);
}

WALK_FUNCTION __u64 ruby_variable_in_table(walk_slot slot, __u64 class, __u32 serial)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct ruby_offsets *at = &walk->runtime.ruby.at;
	__u64 table =
		ruby_word(walk, ruby_word(walk, class + at->class_extension) + at->class_table);
	__u64 entry = ruby_word(walk, table + at->table_entries);
	struct {
		__u64 hash, key, value;
	} *found = (void *)walk->scratch;
	__u64 end = entry + ruby_word(walk, table + at->table_bound) * sizeof(*found);
	for (int i = 0; i < RUBY_MAX_CLASS_VARIABLES && entry < end; i++) {
		if (!RUBY_READ(walk, found, entry))
			break;
		if (found->key >> RUBY_ID_SCOPE_BITS == serial)
			return found->value;
		entry += sizeof(*found);
	}
	return 0;
}

/* A shape adds one variable to its parent. Shape 0 is the root. */
WALK_FUNCTION __u64 ruby_variable_by_shape(walk_slot slot, __u64 class, __u32 serial)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	const struct ruby_layout *layout = &walk->runtime.ruby;
	const struct ruby_offsets *at = &layout->at;
	__u64 id = ruby_word(walk, class) >> 32;
	for (int i = 0; i < RUBY_MAX_CLASS_VARIABLES && id; i++) {
		__u64 shape = layout->shapes + id * at->shape_size;
		if (ruby_word(walk, shape + at->shape_name) >> RUBY_ID_SCOPE_BITS == serial) {
			__u64 count = (__u32)ruby_word(walk, shape + at->shape_count);
			return ruby_word(walk, ruby_word(walk, class + at->class_values) +
						       8 * (count - 1));
		}
		id = (__u32)ruby_word(walk, shape + at->shape_parent);
	}
	return 0;
}

WALK_INLINE __u64 ruby_property(walk_slot slot, struct walk *walk, __u64 class,
				enum ruby_property property)
{
	const struct ruby_layout *layout = &walk->runtime.ruby;
	if (layout->at.class_table)
		return ruby_variable_in_table(slot, class, layout->properties[property]);
	if (layout->at.class_values)
		return ruby_variable_by_shape(slot, class, layout->properties[property]);
	return ruby_word(walk, class + layout->properties[property]);
}
