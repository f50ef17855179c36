/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The arithmetic that the walker and the agent must both do on a method. An unloaded class's memory
 * goes to the next one loaded, often at the very same addresses, so names have to go in.
 */
#pragma once
#include "bpf/runtimes/hotspot_layout.h"
#include "bpf/unwind/hash.h"

/* From a symbol's first word, @head. */
HASH_INLINE __u32 hotspot_symbol_length(const struct hotspot_offsets *at, __u64 head)
{
	return (__u16)(head >> (at->symbol_length % 8 * 8));
}

/* Where its last eight bytes start, or its second word if that is later. */
HASH_INLINE __u32 hotspot_symbol_tail(const struct hotspot_offsets *at, __u64 head)
{
	__u32 size = at->symbol_text + hotspot_symbol_length(at, head);
	return size < 16 ? 8 : size - 8;
}

/* The first word holds 16 random bits, and a count of references, which is left out. */
HASH_INLINE __u64 hotspot_hash_symbol(const struct hotspot_offsets *at, __u64 address, __u64 head,
				      __u64 tail)
{
	__u32 size = at->symbol_text + hotspot_symbol_length(at, head);
	if (size < 16)
		tail = size > 8 ? tail << (16 - size) * 8 : 0;
	head &= ~(0xffffULL << (at->symbol_references % 8 * 8));
	return hash_mix(hash_mix(hash_mix(0, address), head), tail) | 1;
}

HASH_INLINE __u64 hotspot_shape(__u64 const_method, __u64 pool, __u32 size, __u32 code_size)
{
	return hash_mix(hash_mix(hash_mix(0, const_method), pool), (__u64)size << 32 | code_size);
}

/* Either hash is zero if its symbol could not be read. */
HASH_INLINE __u32 hotspot_fingerprint(__u64 shape, __u64 name_hash, __u64 class_hash)
{
	__u32 unread =
		(name_hash ? 0 : HOTSPOT_NAME_UNREAD) | (class_hash ? 0 : HOTSPOT_CLASS_UNREAD);
	return (__u32)hash_mix(hash_mix(shape, name_hash), class_hash) << 2 | unread;
}
