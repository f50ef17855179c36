/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A slot remembers the commonest answers of hash maps, since a look into one is several misses in
 * the cache. They hold until the round ends, or the agent changes one of those maps.
 */
#pragma once
#include "bpf/maps.h"
#include "bpf/unwind/hash.h"

enum memo_kind {
	MEMO_CGROUP_IS_SAMPLED = 1,
	MEMO_HAS_NO_RUNTIME,
	MEMO_MAPPING,
	MEMO_CHUNK,
};

/* Make it before the look, so that a change in between leaves it out of date. */
INLINE_FUNCTION __u64 memo_of(enum memo_kind kind, __u64 subject)
{
	__u64 now = (__u64)control.round << 32 | control.nr_map_changes;
	return hash_mix(hash_pair(kind, now), subject);
}

INLINE_FUNCTION __u64 process_subject(const struct process_id *id)
{
	return hash_pair(id->start_ns, (__u64)id->exec_count << 32 | id->pid);
}

INLINE_FUNCTION bool recalls(const struct slot *slot, __u64 memo)
{
	return slot->memos[memo % NR_MEMOS] == memo;
}

INLINE_FUNCTION void remember(struct slot *slot, __u64 memo)
{
	slot->memos[memo % NR_MEMOS] = memo;
}
