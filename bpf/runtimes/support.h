/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the runtimes' walkers build on. Beside those of bpf/unwind/core.h there are these accessors:
 *
 *   walk_copy(walk, to, size, at)     bytes of the process's memory; on failure, zeros and false
 *   walk_seed(walk)                   what a fingerprint starts from
 *   walk_thread_note(walk)            two words kept for this thread, which may be lost; or NULL
 *   walk_is_new_code(slot, code, detail)   true about once for each, and makes it the subject of:
 *   walk_send(slot, tag, at, size)    copies memory to the agent, so that names can be had from it
 *                                     when the code or the process is gone; tag 0 must come first
 *   walk_code_hint(walk, key)         a word for where code starts; any other walk may change it
 *   walk_hasten_if_new(slot, walk, frame)   wakes the agent if it has yet to name this frame
 *   WALK_IS_LATE                      true if the process has run on since the sample
 *   WALK_CAN_SEND                     false on the host, where no code is ever new
 *   WALK_HAS_RUNTIME(kind)            false if the runtime is switched off
 */
#pragma once
#include "bpf/unwind/core.h"

/* Interpreted frames leave this much of the room to the native ones. */
#define MAX_FRAMES_AHEAD (MAX_FRAMES / 5 * 3)

WALK_INLINE bool fill_scratch(struct walk *walk, __u64 address, __u64 size)
{
	return walk_copy(walk, walk->scratch, size, address);
}

/* Fields of what was copied, at offsets that are aligned for them. */
WALK_INLINE __u64 scratch_word(const struct walk *walk, __u32 offset)
{
	return walk->scratch[offset / 8 % SCRATCH_WORDS];
}

WALK_INLINE __u32 scratch_u32(const struct walk *walk, __u32 offset)
{
	return scratch_word(walk, offset) >> (offset % 8 * 8);
}

WALK_INLINE __u8 scratch_byte(const struct walk *walk, __u32 offset)
{
	return scratch_u32(walk, offset);
}

/* The frames pushed since the last such mark run in the native frame that holds @address. */
WALK_INLINE bool push_anchor(struct walk *walk, __u64 address)
{
	return push_frame(walk, FRAME_ANCHOR, address, 0);
}

/* Ends the walk of an interpreter's frames, with WALK_ROOT if that was all of them. */
WALK_INLINE int go_on_natively(struct walk *walk, enum walk_end end)
{
	__u32 native_frames = walk->max_native_frames;
	walk->max_frames = MAX_FRAMES;
	if (end != WALK_ROOT)
		push_frame(walk, FRAME_GAP, end, 0);
	if (walk->nr_frames + native_frames < MAX_FRAMES)
		walk->max_frames = walk->nr_frames + native_frames;
	walk->state.next_kind = FRAME_NATIVE;
	return WALK_GOES_ON;
}
