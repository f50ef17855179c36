/* The stacks and contexts that the kernel has sent in one round, by id. All zeros is empty. */
#pragma once
#include "base/intern.h"
#include "bpf/records.h"

struct raw_stack {
	const struct frame *frames;
	uint32_t nr_frames;
	enum walk_end end;
	uint32_t runtime; /* As in struct stack_record. */
};

struct stack_store {
	struct intern ids; /* A context's is told from a stack's by its length. */
	VEC(size_t) offsets;
	struct buffer records;
};

void stack_store_add(struct stack_store *store, const struct stack_record *record,
		     const struct frame *frames);
/* Valid until the next add. One that never arrived has no frames and ends in WALK_MISS. */
struct raw_stack stack_store_find(const struct stack_store *store, uint64_t id);
void stack_store_add_context(struct stack_store *store, uint64_t id, const struct context *context);
/* Only its context_length() is there, until the next add. NULL for one that never arrived. */
const struct context *stack_store_find_context(const struct stack_store *store, uint64_t id);
void stack_store_drop(struct stack_store *store);
