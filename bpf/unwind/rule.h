/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Unwind tables, as the indexer writes them and as the walker reads them in the kernel and on the
 * host. They are keyed by file offset, so the walker needs to know nothing of ELF.
 */
#pragma once
#include <linux/types.h>

/* DWARF register numbers. */
enum {
	X86_RBX = 3,
	X86_RBP = 6,
	X86_RSP = 7,
	X86_R14 = 14,
	X86_RIP = 16,
	ARM64_X19 = 19,
	ARM64_X28 = 28,
	ARM64_FP = 29,
	ARM64_LR = 30,
	ARM64_SP = 31,
};

/* The values that a rule restores. */
enum saved_slot {
	SAVED_RETURN,
	SAVED_FP,   /* rbp, x29 */
	SAVED_BASE, /* rbx, x19: the CFA of the lazy-binding trampoline, among others. */
	SAVED_GO_G, /* r14, x28: the running goroutine. */
	NR_SAVED_SLOTS,
};

/* A saved value is a multiple of 8, with one of these in its low three bits. */
enum saved_how {
	SAVED_UNCHANGED,   /* For SAVED_RETURN on arm64: still in the link register. */
	SAVED_AT_CFA,	   /* In memory, at that distance from the CFA, */
	SAVED_AT_CFA_REG,  /* from the value of cfa_register (for frames over 32 KB), */
	SAVED_AT_FP,	   /* or from the frame pointer (for realigned frames). */
	SAVED_IN_REGISTER, /* Eight times the register's number. */
	SAVED_LOST,
};
#define SAVED_HOW_MASK 7

enum rule_kind {
	RULE_NONE, /* No table covers this code; the walker tries the frame pointer. */
	RULE_ROOT,
	RULE_UNSUPPORTED,   /* A table covers it, in a way that no rule can say. */
	RULE_OFFSET,	    /* CFA = cfa_register + cfa_offset */
	RULE_DEREF,	    /* CFA = *(cfa_register + deref.before) + deref.after */
	RULE_DEREF_INDEXED, /* The same, with 8 * register `operand` added to the address. */
	RULE_PLT,	    /* As RULE_OFFSET, and 8 more when (pc & 15) >= operand. */
	RULE_SIGNAL,	    /* A signal trampoline: the kernel's frame lies at the stack pointer. */
	/*
	 * Go's runtime, running on a thread's own stack on a goroutine's behalf. The first two take
	 * the goroutine's saved stack pointer and go on as RULE_OFFSET; the third takes its saved
	 * pc too. Until arm64 has saved them, `operand` names the register with the link register
	 * of the caller.
	 */
	RULE_GO_SYSTEMSTACK,
	RULE_GO_ASMCGOCALL,
	RULE_GO_MORESTACK,
	/* As RULE_OFFSET, for a call that Go's signal handler injected (runtime.asyncPreempt). */
	RULE_GO_INJECTED,
	/* As RULE_OFFSET, but on a goroutine's stack the caller is C code on the thread's own. */
	RULE_GO_CALLBACK,
	/* As RULE_OFFSET, but the root if register 0 is zero: a new thread, back from clone(). */
	RULE_CLONE,
};

/* The frame saved callee-saved registers that have no slot, so their values above it are unknown.
 */
#define RULE_CLOBBERS_OTHERS 1
/*
 * Set on the byte before code that is entered by a return rather than a call (a signal trampoline,
 * makecontext's stub), since that byte is where the walker looks up a return address. It then looks
 * again at the address itself.
 */
#define RULE_ENTERED_BY_RETURN 2

struct unwind_rule {
	union {
		__s32 cfa_offset;
		struct {
			__s16 before, after;
		} deref;
	};
	__u8 kind; /* enum rule_kind */
	__u8 cfa_register;
	__u8 operand;
	__u8 flags;
	__s16 saved[NR_SAVED_SLOTS];
};

/*
 * A chunk holds the rules for 64 KB of a file and refers to nothing outside itself, so it goes into
 * the kernel as it is. It is a run of cells: a header, a guide, the rows, then the rules.
 *
 * A row is (offset in the 64 KB) << 16 | (index of a rule in this chunk). Rows ascend, the first is
 * at offset 0, and each holds up to the next.
 *
 * The guide saves most of a search's misses in the cache. For each KB it has the index of the row
 * that holds at its first byte << 16 | the number of rows that hold within it.
 */
#define CHUNK_SHIFT 16
#define CHUNK_SPAN (1U << CHUNK_SHIFT)
#define WORDS_PER_CELL 4
#define GUIDE_SHIFT 10
#define GUIDE_WORDS (CHUNK_SPAN >> GUIDE_SHIFT)
/* In cells from the header. */
#define CHUNK_GUIDE 1
#define CHUNK_FIRST_ROW (CHUNK_GUIDE + GUIDE_WORDS / WORDS_PER_CELL)

struct chunk_header {
	__u32 id; /* Zero in a file; in the kernel, which chunk this is. */
	__u32 nr_rows, nr_rules;
	__u32 unused;
};

union chunk_cell {
	struct chunk_header header;
	__u32 words[WORDS_PER_CELL]; /* Of the guide, or rows. */
	struct unwind_rule rule;
};
_Static_assert(sizeof(union chunk_cell) == 16, "a cell must never straddle a cache line");

/* Where a chunk's rules start, in cells from its header. */
static inline __u32 chunk_first_rule(__u32 nr_rows)
{
	return CHUNK_FIRST_ROW + (nr_rows + WORDS_PER_CELL - 1) / WORDS_PER_CELL;
}
