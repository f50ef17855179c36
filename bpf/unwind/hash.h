/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
#include <linux/types.h>

#define HASH_INLINE static inline __attribute__((always_inline))

/* @hash is a seed or an earlier result: only the XOR of the two arguments counts. */
HASH_INLINE __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9fb21c651e98df25ULL;
	return hash ^ (hash >> 29);
}

HASH_INLINE __u64 hash_pair(__u64 first, __u64 second)
{
	return hash_mix(hash_mix(0, first), second);
}
