/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the off-CPU trigger and the agent share. No struct here has padding. */
#pragma once
#include "bpf/records.h"

/* How a thread left its CPU. */
enum wait_kind {
	WAIT_RUNNABLE,
	WAIT_THROTTLED,
	WAIT_INTERRUPTIBLE,
	WAIT_UNINTERRUPTIBLE,
	WAIT_IO,
	WAIT_STOPPED,
};

#define NO_SYSTEM_CALL 0xffff

/*
 * A count's tag. Its weight is time spent as `kind` says, and its events are the nanoseconds that
 * followed in a run queue.
 */
union wait_facts {
	__u64 word;
	struct {
		__u8 kind, queue_kind; /* enum wait_kind */
		__u16 system_call;
		/* Its arguments, read in case they are a descriptor or those of futex(). */
		__u8 file_type; /* S_IFMT >> 12, plus one; 0 if it is no descriptor. */
		__u8 looks_like_lock;
		__u8 slept_through; /* The agent's: the thread did not run at all in the window. */
		__u8 unused;
	};
};

/* When a thread last left its CPU. Every user thread has one, in or out of scope. */
struct thread_wait {
	__u64 left_ns;	/* Zero while it runs. */
	__u64 swept_ns; /* The agent has counted the wait up to here. */
	__u64 run_delay_ns, throttled_ns, cpu_queue; /* The scheduler's, at that time. */
	/* Short waits are laid end to end, and each period of them has a random point. */
	__u32 position_ns, point_ns;
	__u64 kind;
};

#define MAX_WAIT_FRAMES 32
#define NR_BELLS 4

/* A thread that is off its CPU as the iterator passes. */
struct waiting_thread {
	struct count_key key;
	struct count_value value;
	__u64 task, left_ns; /* Which wait it is, for claim_wait(). */
	struct walk_state state;
	__u64 innermost_tid;
	__u64 nr_kernel_frames;
	__u64 kernel_frames[MAX_WAIT_FRAMES];
};
