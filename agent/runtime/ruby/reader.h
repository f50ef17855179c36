/* The walker's own functions for reading Ruby's objects, run on a live process. */
#pragma once
#include "runtime/runtime.h"

struct ruby_reader {
	struct walk walk; /* Has the layout, as walk.runtime.ruby. */
	struct target_memory *memory;
	uint64_t seed;
	struct buffer *pieces;
};

void ruby_reader_init(struct ruby_reader *reader, const struct attachment *attachment,
		      struct target_memory *memory);

bool ruby_id_is(struct ruby_reader *reader, uint64_t serial, const char *name);
bool ruby_class_is(struct ruby_reader *reader, uint64_t class, const char *name);
uint64_t ruby_attached_object(struct ruby_reader *reader, uint64_t singleton);

/*
 * Whether the process still has the code that @frame was taken in. A scope's frame does not hold
 * the address of its method's entry, which is @entry; with none, the method is not looked at.
 */
bool ruby_still_has(struct ruby_reader *reader, struct frame frame, uint64_t entry);
/* After ruby_still_has(): appends the pieces that the kernel would send for that code. */
void ruby_gather_pieces(struct ruby_reader *reader, struct buffer *out);
