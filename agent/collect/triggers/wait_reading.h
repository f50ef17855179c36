/*
 * Gets the stacks of one process's waiting threads. A worker walks until it lacks some code's
 * rules, the loop's thread supplies them when their file is ready, and so on in turn.
 */
#pragma once
#include "base/workers.h"
#include "bpf/wait_records.h"
#include "collect/resolver.h"
#include "collect/triggers/still_walk.h"

struct read_thread {
	struct waiting_thread listed;
	struct still_stack *stack; /* As far as it has been walked; NULL at first. */
};

struct wait_reading {
	struct job job; /* Its owner sets `done`. */
	void *owner;
	struct process *process;
	struct still_process copy;
	struct publisher_info publisher;
	VEC(struct read_thread) threads;
	bool lacks_runtime; /* It has one that is still starting, so a later walk may find more. */
	bool is_running;    /* Its owner's: a worker has it. */
};

/* @first is of the same process as all the threads that are then pushed. */
struct wait_reading *wait_reading_new(const struct resolver_parts *parts,
				      const struct waiting_thread *first);
void wait_reading_free(struct wait_reading *reading);

/* 0 if its job can run, -EAGAIN while something is being read, -EALREADY when it is finished. */
int wait_reading_prepare(struct wait_reading *reading, const struct resolver_parts *parts);
