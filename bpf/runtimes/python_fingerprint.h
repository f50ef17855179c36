/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The arithmetic that the walker and the agent must both do on a code object. */
#pragma once
#include "bpf/runtimes/python_layout.h"
#include "bpf/unwind/hash.h"

/* Of a string object whose characters follow its header, as those of all names do. */
struct python_text {
	__u32 offset, width;
};

/* A width of zero for any other object. */
HASH_INLINE struct python_text python_text_of(const struct python_layout *layout, __u32 state)
{
	__u32 bits = state >> (layout->kind_shift % 32);
	return (struct python_text){ bits & 16 ? layout->at.ascii_data : layout->at.unicode_data,
				     bits & 8 ? bits & 7 : 0 };
}

/* @tail is the end of a text of @size bytes, padded with zeros. */
HASH_INLINE __u64 python_hash_text(__u64 seed, __u64 size, const __u64 *tail)
{
	__u64 hash = hash_mix(seed, size);
	for (int i = 0; i < PYTHON_HASHED_BYTES / 8; i++)
		hash = hash_mix(hash, tail[i]);
	return hash;
}

/* Either hash is zero if its text could not be read. */
HASH_INLINE __u32 python_fingerprint(__u64 shape, __u64 name_hash, __u64 file_hash)
{
	if (!name_hash || !file_hash)
		return shape | PYTHON_TEXT_UNREAD;
	return hash_mix(hash_mix(shape, name_hash), file_hash) & ~PYTHON_TEXT_UNREAD;
}

/* What a code object itself says: where its parts are, its size and its first line. */
HASH_INLINE __u64 python_shape(__u64 seed, __u64 name, __u64 file, __u64 lines, __u64 size,
			       __u32 first_line)
{
	__u64 hash = hash_mix(hash_mix(hash_mix(seed, name), file), lines);
	return hash_mix(hash, size << 32 | first_line);
}
