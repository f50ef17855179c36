/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the agent tells the walkers of the language runtime in one process. */
#pragma once
#include "bpf/runtimes/hotspot_layout.h"
#include "bpf/runtimes/python_layout.h"
#include "bpf/runtimes/ruby_layout.h"
#include "bpf/runtimes/v8_layout.h"

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_PYTHON,
	RUNTIME_RUBY,
	RUNTIME_JAVA,
	RUNTIME_JAVASCRIPT,
	RUNTIME_PERF_MAP, /* Names only; it has no walker. */
	NR_RUNTIMES,
};
#define ALL_RUNTIMES ((1U << NR_RUNTIMES) - 2)

enum runtime_trait {
	/* Its frames are on the heap, and are walked before the native ones. */
	RUNTIME_WALKS_AHEAD = 1,
	/* A frame's `detail` is a hash of its names, so it means the same in every process. */
	RUNTIME_HASHES_NAMES = 2,
	/* Its walker takes every frame in code that has no file. */
	RUNTIME_CLAIMS_ANONYMOUS = 4,
	/* Its pieces hold what the agent cannot read later, so each process sends them now and
	 * then. */
	RUNTIME_RESENDS_PIECES = 8,
	/* What a thread's frames point to ends with the thread, so it is read through that. */
	RUNTIME_HEAP_PER_THREAD = 0x80,
	/* Its `detail` covers `heir`, so a forked child may use its parent's layout. */
	RUNTIME_TELLS_HEIRS_APART = 0x100,
	/* It runs code on stacks of its own making, whose outermost return address is zero. */
	RUNTIME_HAS_COROUTINES = 0x200,
	/* A frame exists a little before and after its loop does, so they pair from the root. */
	RUNTIME_COUNTS_FROM_ROOT = 0x400,
};

struct address_range {
	__u64 start, end;
};

static inline int range_holds(const struct address_range *range, __u64 address)
{
	return address - range->start < range->end - range->start;
}

struct runtime_info {
	__u32 serial; /* The agent's number for it; never 0, and never used again. */
	__u16 kind;   /* enum runtime_kind */
	__u16 traits;
	__u64 heir; /* The start time of a process that uses its parent's, else zero. */
	struct address_range claims[2]; /* Code whose frames its own walker takes. */
	/* And these code pages, wherever they are mapped. */
	__u32 first_claimed_page, nr_claimed_pages;
	union {
		struct python_layout python;
		struct v8_layout v8;
		struct hotspot_layout hotspot;
		struct ruby_layout ruby;
	};
};
