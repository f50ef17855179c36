/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A walk in progress. The kernel can stop one and the host can take it up from the same state. */
#pragma once
#include <linux/types.h>

#include "bpf/runtimes/info.h"
#include "bpf/unwind/rule.h"

#define MAX_FRAMES 1000
#define NR_REGISTERS 32

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_POINTER, /* Native, but with no look at any table, as under `--unwind fp`. */
	FRAME_ANCHOR,  /* See push_anchor(). */
	FRAME_GAP, /* The interpreter's frames could not be followed further; `code` says why. */
	FRAME_RUNTIME, /* This and all that follow mean what the process's runtime makes them. */
};

struct frame {
	/* An address inside the instruction (so a return address less one), or a runtime's code id.
	 */
	__u64 code;
	/*
	 * The runtime's own word. For FRAME_NATIVE, the code page whose rules the walk went by, so
	 * that the agent can tell when the kernel's idea of the mappings was out of date.
	 */
	__u32 detail;
	__u32 kind : 7;
	__u32 ends_call : 1; /* The outermost of those that one call of the evaluation loop runs. */
	/* Also the runtime's; for FRAME_NATIVE stack_place() of its lowest address, left out of the
	 * id. */
	__u32 extra : 24;
};

#define STACK_PLACE_MASK 0xffffff

static inline __u32 stack_place(__u64 address)
{
	return address / 8 & STACK_PLACE_MASK;
}

enum walk_end {
	WALK_GOES_ON,
	WALK_ROOT,
	WALK_MISS, /* The next frame needs a table that is not here. */
	WALK_TOO_DEEP,
	WALK_NO_RULE,
	WALK_UNSUPPORTED,
	WALK_BAD_READ,
	WALK_BAD_RETURN,
	WALK_32_BIT,
	WALK_LATE, /* Only from the agent, as is the next: it could wait no longer. */
	WALK_MOVED_ON,
	WALK_CODE_GONE, /* A JIT's code may have been replaced before a late walk came to it. */
	WALK_FROZEN,	/* The callers are kept on the heap until they are returned to. */
	WALK_CLAIMED,	/* No end: the frame at hand is for the runtime's walker. */
};

enum goroutine_state {
	GOROUTINE_NOT_SOUGHT,
	GOROUTINE_NOT_FOUND,
	GOROUTINE_NONE, /* A Go thread that is between goroutines. */
	GOROUTINE_FOUND,
};

/* The goroutine that a thread works for, and where it left its own stack. */
struct goroutine {
	__u64 stack_low, stack_high;
	__u64 sp, pc, link;
	__u64 callback_sp; /* Where C code last called Go, on the thread's own stack; or zero. */
};

struct walk_state {
	__u64 pc;
	__u64 registers[NR_REGISTERS]; /* By DWARF number. */
	__u32 known;		       /* A bit for each register whose value can be had. */
	__u32 spilled; /* Those that hold the address of their value; it is read when needed. */
	__u64 thread_pointer;
	__u64 runtime_word; /* What a runtime's walker hands on to a late walk. */
	struct goroutine goroutine;
	__u8 goroutine_state;
	__u8 next_kind;	       /* enum frame_kind: whose walker takes the next step. */
	__u8 interrupted;      /* pc is where the thread stopped, not a return address. */
	__u8 by_frame_pointer; /* The last step had no table to go by. */
	__u8 is_32_bit;
	__u8 unused[3];
};

#define SCRATCH_WORDS 32

struct walk {
	struct walk_state state;
	struct unwind_rule rule; /* Of the frame at hand, */
	__u32 code_page;	 /* and where that came from. */
	__u32 nr_frames, max_frames;
	__u32 max_native_frames; /* While an interpreter's frames are being walked. */
	__u64 thread_id;	 /* In the agent's namespace; only under RUNTIME_HEAP_PER_THREAD. */
	__u64 hash;
	__u64 time_slice;   /* Zero if no perf maps are read. */
	__u64 address_mask; /* Clears pointer authentication codes. */
	struct runtime_info runtime;
	union {
		struct python_cursor python;
		struct v8_cursor v8;
		struct hotspot_cursor hotspot;
		struct ruby_cursor ruby;
	} cursor;
	__u64 scratch[SCRATCH_WORDS];
};

/*
 * A code address is a chunk's id above CHUNK_SHIFT and an offset in that chunk below. It names the
 * same instruction in every process. Zero stands for code that has no file.
 */
static inline __u32 code_page_of(__u64 code_address)
{
	return code_address >> 12;
}

/* A code address always has the same rule, so a cache of these never needs clearing. */
struct cached_rule {
	__u64 code_address;
	struct unwind_rule rule;
};

static inline __u64 cached_rule_place(__u64 code_address, unsigned bits)
{
	return code_address * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}
