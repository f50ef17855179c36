/*
 * Runs what may block, for a long time or for good, away from the loop. One thread serves while
 * jobs are quick; another is added whenever all are stalled.
 */
#pragma once
#include <stdint.h>

#include "base/loop.h"

struct job {
	/* On a worker thread. Touches only what the job owns, since it may outlive everything else.
	 */
	void (*run)(struct job *job);
	/*
	 * On the loop's thread; frees the job. @cancelled when the pool is being freed, whether or
	 * not the job ran. Never called for a job that is still running then.
	 */
	void (*done)(struct job *job, bool cancelled);
	/* Jobs of one lane (a filesystem, say) run one at a time, so one that hangs takes one
	 * thread. */
	uint64_t lane;
	struct job *next;
};

struct workers_options {
	const char *name; /* Of the threads. */
	unsigned max_threads;
	unsigned max_queued;
	uint64_t stall_ns; /* A job that runs longer lets other lanes pass. */
	uint64_t hang_ns;  /* A job that runs longer closes its lane to new jobs. */
};

struct workers;

int workers_new(struct loop *loop, const struct workers_options *options, struct workers **ret);
void workers_free(struct workers *pool);

bool workers_lane_hangs(struct workers *pool, uint64_t lane);

/* -EAGAIN if the queue is full, -ETIMEDOUT if the lane hangs; the caller then keeps the job. */
int workers_submit(struct workers *pool, struct job *job);
