/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's build of the accessors that bpf/runtimes/support.h asks for. */
#pragma once
#include "bpf/maps.h"
#include "bpf/unwind/hash.h"

#define ROUNDS_BETWEEN_RESENDS 16

#define WALK_HAS_RUNTIME(kind) (settings.runtimes >> (kind) & 1)
#define WALK_CAN_SEND true
#define WALK_IS_LATE false

/* At most the size of the walk's scratch area, for which @to must have room. */
INLINE_FUNCTION bool walk_copy(struct walk *walk, void *to, __u64 size, __u64 address)
{
	if (!__builtin_constant_p(size))
		OPAQUE(size);
	return size <= sizeof(walk->scratch) &&
	       bpf_probe_read_user(to, size, (const void *)address) == 0;
}

INLINE_FUNCTION __u64 walk_seed(const struct walk *walk)
{
	return settings.hash_seed;
}

INLINE_FUNCTION __u64 *walk_thread_note(struct walk *walk)
{
	struct slot *slot = slot_of(walk);
	__u64 owner = hash_mix(hash_pair(slot->key.process.start_ns, walk->runtime.serial),
			       walk->state.thread_pointer ^ walk->thread_id << 40);
	__u32 place = owner % NR_THREAD_NOTES;
	struct thread_note *note = bpf_map_lookup_elem(&thread_notes, &place);
	if (!note)
		return NULL;
	if (note->owner != owner)
		*note = (struct thread_note){ owner };
	return note->words;
}

GLOBAL_FUNCTION int walk_is_new_code(walk_slot index, __u64 code, __u32 detail)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return false;
	const struct runtime_info *runtime = &slot->walk.runtime;
	__u64 scope = runtime->traits & RUNTIME_HASHES_NAMES ? 0 : runtime->serial;
	if (runtime->traits & RUNTIME_RESENDS_PIECES)
		scope = hash_pair(runtime->serial, control.round / ROUNDS_BETWEEN_RESENDS);
	__u64 mark = hash_mix(hash_mix(settings.hash_seed, code), scope << 32 | detail);
	__u32 place = (mark >> 32) % (NR_SEEN_CODE / 2);
	struct seen_code *seen = bpf_map_lookup_elem(&seen_code, &place);
	if (!seen || seen->marks[0] == (__u32)mark || seen->marks[1] == (__u32)mark)
		return false;
	*seen = (struct seen_code){ { mark, seen->marks[0] } };
	slot->piece = (struct piece_record){ .header = { RECORD_PIECE },
					     .code = code,
					     .detail = detail,
					     .runtime = runtime->serial };
	return true;
}

INLINE_FUNCTION void walk_hasten_if_new(walk_slot index, struct walk *walk, struct frame frame)
{
	if (walk_is_new_code(index, frame.code, frame.detail + frame.extra * 0x85ebca6bU))
		slot_of(walk)->is_urgent = true;
}

INLINE_FUNCTION __u64 *walk_code_hint(struct walk *walk, __u64 key)
{
	__u32 place = hash_mix(walk->runtime.serial, key) % NR_CODE_HINTS;
	return bpf_map_lookup_elem(&code_hints, &place);
}

INLINE_FUNCTION bool send_piece(const struct slot *slot, __u64 size, const __u64 room)
{
	struct piece_record *record = bpf_ringbuf_reserve(&records, sizeof(*record) + room, 0);
	if (!record)
		return false;
	*record = slot->piece;
	OPAQUE(size);
	if (size > room || bpf_probe_read_user(record + 1, size, (const void *)record->address)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

GLOBAL_FUNCTION int walk_send(walk_slot index, __u32 tag, __u64 address, __u64 size)
{
	struct slot *slot = slot_at(index);
	/* The agent can still read the process, while stacks have no other way. */
	if (!slot || size > MAX_PIECE_SIZE ||
	    bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > settings.ring_size / 2)
		return false;
	slot->piece.tag = tag;
	slot->piece.address = address;
	slot->piece.size = size;
	if (size <= MAX_PIECE_SIZE / 32)
		return send_piece(slot, size, MAX_PIECE_SIZE / 32);
	if (size <= MAX_PIECE_SIZE / 8)
		return send_piece(slot, size, MAX_PIECE_SIZE / 8);
	return send_piece(slot, size, MAX_PIECE_SIZE);
}
