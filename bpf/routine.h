/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How both sides tell the young processes of a routine program; see agent/collect/routines.h. */
#pragma once
#include "bpf/records.h"
#include "bpf/unwind/hash.h"

#define LONGEST_YOUTH_NS 5000000000ULL
#define YOUTH_IN_PERIODS 500

/* Never zero. */
HASH_INLINE __u64 routine_mark(const struct count_key *key)
{
	const __u64 *name = (const __u64 *)key->process_name;
	return hash_mix(hash_mix(hash_mix(1, key->cgroup_id), name[0]), name[1]) | 1ULL << 63;
}

HASH_INLINE int is_routine(const volatile struct control *control, __u64 period_ns,
			   const struct count_key *key, __u64 time_ns)
{
	__u64 age_ns = time_ns - key->process.start_ns, mark = routine_mark(key);
	return age_ns < LONGEST_YOUTH_NS && age_ns < YOUTH_IN_PERIODS * period_ns &&
	       control->routine_marks[mark % NR_ROUTINES] == mark;
}
