/*
 * Follows every path from one instruction, given a belief about the frame there, and keeps the
 * result only if the code bears the belief out.
 *
 * For it speak a return with the stack as it was at entry, a path into code that is already known
 * to have the same frame, and a call from a frame that the ABI allows calls from. Against it speaks
 * any of these going wrong. Since code cannot show that a call does not return, a contradiction is
 * first blamed on the last call on its path, and the trace is made again without what follows it.
 */
#pragma once
#include "binary/unwind/frame_state.h"
#include "binary/unwind/gaps.h"

struct node {
	struct frame_state state;
	uint32_t offset;
	uint32_t last_call;   /* The number of the last call on the first path here, or zero. */
	uint32_t origin;      /* The number of the node at which its function was entered. */
	uint32_t last_switch; /* In an origin: its function's latest indirect jump, or zero. */
	bool follows_call;
};

struct node_change {
	uint32_t number;
	struct node before;
};

struct tracer {
	struct gap_batch batch;
	const struct layer *known;
	uint32_t *numbers;	/* For each byte of the batch, its node's number or zero. */
	VEC(struct node) nodes; /* The first is unused. */
	uint64_t steps_left;
	/* For the trace at hand. */
	VEC(uint32_t) pending;
	VEC(uint32_t) pending_calls;
	VEC(struct node_change) changes;
};

/* Takes over @batch. */
void tracer_init(struct tracer *tracer, struct gap_batch batch, const struct layer *known);
void tracer_drop(struct tracer *tracer);

struct belief {
	struct frame_state state;
	uint32_t origin; /* Zero for a new function. */
	bool is_certain; /* It needs nothing to speak for it. */
	bool may_blame;	 /* A call may take the blame for a contradiction. */
};

/* @offset must lie in the batch and have no node. */
bool tracer_try(struct tracer *tracer, uint32_t offset, const struct belief *belief);
