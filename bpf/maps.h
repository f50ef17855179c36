/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps and globals that all triggers share. The agent sizes them before loading. */
#pragma once
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/kernel_types.h"
#include "bpf/records.h"

/*
 * Checked once by the verifier, whatever calls it. Takes and returns scalars only. Weak, or clang
 * would leave an unused argument unset, which the verifier refuses.
 */
#define GLOBAL_FUNCTION __attribute__((noinline, weak))
#define INLINE_FUNCTION static inline __attribute__((always_inline))

/* Keeps the compiler from proving away a bounds check that the verifier needs to see. */
#define OPAQUE(variable) asm volatile("" : "+r"(variable))

const volatile struct settings settings = { 0 };
volatile struct control control = { 0 };

#define STACK_BLOCK_SIZE 1024
#define NR_MEMOS 32
#define NR_TABLE_MEMOS 64
#define CALLER_RULE_BITS 9
#define LEAF_RULE_BITS 5

/* What the tables last answered; see bpf/memo.h. */
struct mapping_memo {
	__u64 memo;
	struct hot_mapping mapping;
};

struct chunk_memo {
	__u64 memo, first_cell;
};

/* The working memory of one trigger on one CPU. What each sample touches comes first. */
struct slot {
	__u64 users, threshold, thinned_second; /* See bpf/thinning.h. */
	__u64 return_address; /* If set, the thread is about to return there, and walks start there.
			       */
	__u64 is_urgent;      /* The stack has frames whose names will not keep. */
	__u64 memos[NR_MEMOS];
	struct count_key key;
	struct count_value value;
	struct walk walk;
	struct hot_mapping mapping; /* Of the last frame; the next is usually in it too. */
	struct mapping_memo mapping_memos[NR_TABLE_MEMOS];
	struct chunk_memo chunk_memos[NR_TABLE_MEMOS];
	__u64 block_address;
	__u64 block[STACK_BLOCK_SIZE / 8]; /* A copy of some stack; also general scratch. */
	/* Return addresses recur and interrupted ones seldom do, so they must not evict those. */
	struct cached_rule leaf_rules[1 << LEAF_RULE_BITS], caller_rules[1 << CALLER_RULE_BITS];
	struct stack_record stack;
	struct frame frames[MAX_FRAMES];
	struct miss_record miss;
	struct piece_record piece;
};
_Static_assert(sizeof(struct slot) <= 36864, "every possible CPU pays for a slot");

#define MAP(name, map_type, key_type, value_type, flags) \
	struct {                                         \
		__uint(type, map_type);                  \
		__uint(max_entries, 1);                  \
		__uint(map_flags, flags);                \
		__type(key, key_type);                   \
		__type(value, value_type);               \
	} name SEC(".maps")

/* A plain array, indexed by CPU and trigger: unlike a per-CPU one, every kernel inlines its lookup.
 */
MAP(slots, BPF_MAP_TYPE_ARRAY, __u32, struct slot, 0);
MAP(tallies, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_tally, BPF_F_MMAPABLE);
MAP(target_pids, BPF_MAP_TYPE_ARRAY, __u32, __u64, BPF_F_MMAPABLE);

/* Ids of stacks and contexts already sent in this round. A collision only sends a stack again. */
MAP(sent_stacks, BPF_MAP_TYPE_ARRAY, __u32, __u64, 0);

MAP(cgroup_verdicts, BPF_MAP_TYPE_HASH, __u64, __u32,
    0); /* Of those that the agent has been told of. */
MAP(dropped_processes, BPF_MAP_TYPE_HASH, struct process_id, struct drop_condition, 0);

MAP(hot_processes, BPF_MAP_TYPE_HASH, struct process_id, struct hot_process, 0);
MAP(chunk_places, BPF_MAP_TYPE_HASH, __u32, __u32, 0); /* From a chunk's id to its first cell. */
MAP(chunk_cells, BPF_MAP_TYPE_ARRAY, __u32, union chunk_cell, BPF_F_MMAPABLE);

/* Code whose pieces have been sent. Forgetting one only sends them again. */
struct seen_code {
	__u32 marks[2];
};

struct thread_note {
	__u64 owner, words[2];
};

MAP(runtimes, BPF_MAP_TYPE_HASH, struct process_id, struct runtime_info, 0);
MAP(seen_code, BPF_MAP_TYPE_ARRAY, __u32, struct seen_code, 0);
MAP(thread_notes, BPF_MAP_TYPE_ARRAY, __u32, struct thread_note, 0);
MAP(code_hints, BPF_MAP_TYPE_ARRAY, __u32, __u64, 0);

MAP(publishers, BPF_MAP_TYPE_HASH, struct process_id, struct publisher_info, 0);

struct counts_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct count_key));
	__uint(value_size, sizeof(struct count_value));
} counts_even SEC(".maps"), counts_odd SEC(".maps");

/* Updating a map of maps returns only when every running program has ended: the drain's barrier. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(values, struct counts_map);
} counts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} records SEC(".maps");

INLINE_FUNCTION struct slot *slot_at(__u32 index)
{
	return bpf_map_lookup_elem(&slots, &index);
}

INLINE_FUNCTION struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}
