/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads the context of a thread that is standing still. Built for the kernel and for the host; the
 * file that includes this has defined:
 *
 *   context_slot, CONTEXT_FUNCTION, CONTEXT_INLINE   as their namesakes in bpf/unwind/core.h
 *   context_of(slot)                    the struct context to fill, or NULL
 *   context_copy(slot, to, size, at)    bytes of the process's memory; on failure, zeros and false
 *   CONTEXT_BOUND(variable)             keeps the next check of it from being optimised away
 */
#pragma once
#include <stdbool.h>

#include "bpf/context/layout.h"
#include "bpf/unwind/arch.h"
#include "bpf/unwind/go_layout.h"

#define MAX_RECORD_ATTRIBUTES 1024
#define MAX_GO_LABELS 64

#define GO_STRING_SIZE 16ULL
/* A map's header, and its buckets of 8: their marks, their keys, their values, the next bucket. */
#define GO_MAP_SHAPE 8
#define GO_MAP_BUCKETS 16
#define GO_MAP_OLD_BUCKETS 24
#define GO_BUCKET_KEYS 8
#define GO_BUCKET_VALUES (GO_BUCKET_KEYS + 8 * GO_STRING_SIZE)
#define GO_BUCKET_NEXT (GO_BUCKET_VALUES + 8 * GO_STRING_SIZE)
#define GO_BUCKET_SIZE (GO_BUCKET_NEXT + 8)
#define GO_FIRST_LIVE_MARK 5
#define MAX_GO_BUCKETS 8
#define MAX_GO_CHAIN 3

CONTEXT_INLINE __u64 context_word(context_slot slot, __u64 address)
{
	__u64 word = 0;
	context_copy(slot, &word, sizeof(word), address);
	return word;
}

/* A thread gets a module's block when it first uses it; until then this is zero. */
CONTEXT_INLINE __u64 find_tls_block(context_slot slot, const struct tls_place *tls, __u64 thread)
{
	if (tls->kind == TLS_MUSL) {
		__u64 vector = context_word(slot, ARCH_ARM64 ? thread - 8 : thread + 8);
		return tls->module <= context_word(slot, vector)
			       ? context_word(slot, vector + 8 * tls->module)
			       : 0;
	}
	/* Entries are two words. Number -1 is the length, and number 0 the generation. */
	__u64 vector = context_word(slot, ARCH_ARM64 ? thread : thread + 8);
	if (tls->module > context_word(slot, vector - 16) ||
	    tls->generation > context_word(slot, vector))
		return 0;
	__u64 block = context_word(slot, vector + 16 * tls->module);
	return block == ~0ULL ? 0 : block;
}

CONTEXT_INLINE __u64 find_record(context_slot slot, const struct tls_place *tls, __u64 thread)
{
	if (tls->kind == TLS_NONE || !thread ||
	    (tls->witness_address && context_word(slot, tls->witness_address) != tls->witness))
		return 0;
	__u64 base = tls->kind == TLS_STATIC ? thread : find_tls_block(slot, tls, thread);
	return base ? context_word(slot, base + tls->offset) : 0;
}

CONTEXT_FUNCTION int take_record(context_slot slot, __u64 address)
{
	struct context *context = context_of(slot);
	if (!context)
		return 0;
	struct thread_context_head *head = (struct thread_context_head *)context->bytes;
	if (!context_copy(slot, head, sizeof(*head), address) || head->valid != 1)
		return 0;
	__u64 size = head->attributes_size;
	CONTEXT_BOUND(size);
	/* The last entry for a key wins, so a part of them could be out of date. */
	if (size > MAX_RECORD_ATTRIBUTES ||
	    !context_copy(slot, head + 1, size, address + sizeof(*head)))
		size = 0;
	context->size = context->record_size = sizeof(*head) + size;
	return 0;
}

/* Takes the addresses of two strings' headers. What does not fit whole is left out. */
CONTEXT_FUNCTION int take_go_label(context_slot slot, __u64 key_address, __u64 value_address)
{
	struct context *context = context_of(slot);
	__u64 key[2] = { 0 }, value[2] = { 0 };
	if (!context || !context_copy(slot, key, sizeof(key), key_address) ||
	    !context_copy(slot, value, sizeof(value), value_address))
		return 0;
	__u64 at = context->size, key_len = key[1], value_len = value[1];
	CONTEXT_BOUND(at);
	CONTEXT_BOUND(key_len);
	CONTEXT_BOUND(value_len);
	if (at > MAX_CONTEXT_SIZE || key_len > MAX_CONTEXT_TEXT || value_len > MAX_CONTEXT_TEXT)
		return 0;
	__u8 *entry = context->bytes + at;
	entry[0] = key_len;
	entry[1] = value_len;
	__u64 end = at + 2 + key_len + value_len;
	if (context_copy(slot, entry + 2, key_len, key[0]) &&
	    context_copy(slot, entry + 2 + key_len, value_len, value[0]) && end <= MAX_CONTEXT_SIZE)
		context->size = end;
	return 0;
}

/* Returns the next bucket of the chain. */
CONTEXT_FUNCTION __u64 take_go_bucket(context_slot slot, __u64 bucket)
{
	__u64 marks = context_word(slot, bucket);
	for (__u64 i = 0; i < 8; i++)
		if ((__u8)(marks >> (8 * i)) >= GO_FIRST_LIVE_MARK)
			take_go_label(slot, bucket + GO_BUCKET_KEYS + i * GO_STRING_SIZE,
				      bucket + GO_BUCKET_VALUES + i * GO_STRING_SIZE);
	return context_word(slot, bucket + GO_BUCKET_NEXT);
}

CONTEXT_FUNCTION int take_go_buckets(context_slot slot, __u64 first, __u64 count)
{
	for (__u64 i = 0; i < MAX_GO_BUCKETS; i++) {
		CONTEXT_BOUND(count);
		__u64 bucket = first && i < count ? first + i * GO_BUCKET_SIZE : 0;
		for (int depth = 0; depth < MAX_GO_CHAIN && bucket; depth++)
			bucket = take_go_bucket(slot, bucket);
	}
	return 0;
}

/* Labels never change once a goroutine has them, but their map may have stopped in mid-growth. */
CONTEXT_FUNCTION int take_go_labels(context_slot slot, __u64 labels, __u32 is_map)
{
	__u64 items = context_word(slot, labels);
	if (items && is_map) {
		__u64 count = 1ULL << (context_word(slot, items + GO_MAP_SHAPE) >> 8 & 63);
		take_go_buckets(slot, context_word(slot, items + GO_MAP_BUCKETS), count);
		return take_go_buckets(slot, context_word(slot, items + GO_MAP_OLD_BUCKETS),
				       count / 2);
	}
	__u64 count = items ? context_word(slot, labels + 8) : 0;
	for (__u64 i = 0; i < MAX_GO_LABELS; i++, items += 2 * GO_STRING_SIZE) {
		CONTEXT_BOUND(count);
		if (i >= count)
			break;
		take_go_label(slot, items, items + GO_STRING_SIZE);
	}
	return 0;
}

/*
 * The goroutine that thread @tid works for, given what may be one of its g's. Outside Go code that
 * could be anything, another thread's g included, so its m must name this very thread.
 */
CONTEXT_FUNCTION __u64 find_own_goroutine(context_slot slot, __u64 g, __u64 tid)
{
	__u64 m = g ? context_word(slot, g + GO_G_M) : 0;
	for (__u64 shift = 0; m && shift <= 8; shift += 8) {
		if (context_word(slot, m + GO_M_THREAD_ID + shift) != tid)
			continue;
		g = context_word(slot, m + GO_M_CURRENT_G + shift);
		return g && context_word(slot, g + GO_G_M) == m ? g : 0;
	}
	return 0;
}

/* Leaves the context's size zero if the thread works for no request. */
CONTEXT_INLINE void read_context(context_slot slot, struct context *context,
				 const struct publisher_info *publisher,
				 const struct context_thread *thread)
{
	context->size = context->record_size = 0;
	__u64 record = find_record(slot, &publisher->tls, thread->thread_pointer);
	if (record)
		take_record(slot, record);
	const struct go_labels_place *go = &publisher->go;
	if (!go->labels_offset)
		return;
	__u64 g = find_own_goroutine(slot, thread->g_register, thread->tid);
	if (!g)
		g = find_own_goroutine(slot,
				       context_word(slot, thread->thread_pointer + go->g_offset),
				       thread->tid);
	__u64 labels = g ? context_word(slot, g + go->labels_offset) : 0;
	if (labels)
		take_go_labels(slot, labels, go->is_map);
}
