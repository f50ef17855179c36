/*
 * Walks the stack of a thread that is standing still, from outside. It reads the process, so it is
 * for worker threads, and it knows only the unwind rules that the loop's thread has copied for it.
 */
#pragma once
#include "base/vec.h"
#include "collect/late_walk.h"

/* What placement_find_code() says of the addresses from `start` to `end`. */
struct copied_code {
	uint64_t start, end;
	enum walk_end verdict;
	struct code_lookup first; /* It owns the cells. */
};

struct still_process {
	pid_t pid;
	uint64_t address_mask;
	uint32_t max_frames;
	struct attachment runtime; /* Its serial is 0 if there is none. */
	VEC(struct copied_code) code;
};

struct still_stack {
	uint64_t wanted; /* The walk stopped for want of the code at this address; else zero. */
	struct stack_record record;
	uint32_t context_length; /* Of the thread's context, which follows the frames; or zero. */
	struct frame frames[];
};

static inline struct context *still_stack_context(const struct still_stack *stack)
{
	return (struct context *)&stack->frames[stack->record.nr_frames];
}

/* The caller frees the result. */
struct still_stack *still_walk(const struct still_process *process, pid_t tid,
			       const struct walk_state *start);

bool still_process_knows(const struct still_process *process, uint64_t address);
void still_process_drop(struct still_process *process);
