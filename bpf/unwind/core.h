/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What every walker builds on. The file that includes the walkers has defined these accessors:
 *
 *   walk_slot            names a walk; in the kernel a scalar, which is all that 5.10 lets us pass
 *   WALK_FUNCTION        a function that the verifier checks once, however often it is called
 *   WALK_INLINE          a helper that may take pointers
 *   walk_of(slot)                     the struct walk, or NULL
 *   walk_frame(walk, index)           where a frame goes, or NULL
 *   walk_read(slot, walk, at, &word)  a word of the stack
 *   walk_peek(walk, at, &word)        a word of any other memory
 *   walk_find_rule(slot, walk, at)    sets walk->rule and walk->code_page, or says why it cannot
 *   walk_plain_frames(slot)           may take some steps by a quicker way
 */
#pragma once
#include <stdbool.h>

#include "bpf/unwind/arch.h"
#include "bpf/unwind/hash.h"
#include "bpf/unwind/state.h"

WALK_INLINE __u64 peek_or_zero(struct walk *walk, __u64 address)
{
	__u64 word = 0;
	return walk_peek(walk, address, &word) ? word : 0;
}

WALK_INLINE bool store_frame(struct walk *walk, struct frame frame, __u32 hashed_bits)
{
	struct frame *place = walk_frame(walk, walk->nr_frames);
	if (!place || walk->nr_frames >= walk->max_frames)
		return false;
	*place = frame;
	walk->nr_frames++;
	walk->hash =
		hash_mix(hash_mix(walk->hash, frame.code), (__u64)frame.detail << 32 | hashed_bits);
	return true;
}

WALK_INLINE bool push_frame(struct walk *walk, __u32 kind, __u64 code, __u32 detail)
{
	__u32 place = kind == FRAME_NATIVE ? stack_place(walk->state.registers[REG_SP]) : 0;
	return store_frame(walk, (struct frame){ code, detail, kind, false, place }, kind);
}

WALK_INLINE bool push_runtime_frame(struct walk *walk, struct frame frame)
{
	return store_frame(walk, frame,
			   (__u32)frame.extra << 8 | frame.ends_call << 7 | frame.kind);
}

/* A JIT may put other code at an address, so a count of such a stack must cover a short time. */
WALK_INLINE void note_anonymous_code(struct walk *walk)
{
	walk->hash = hash_mix(walk->hash, walk->time_slice);
}

WALK_INLINE __s64 saved_distance(__s16 saved)
{
	return saved & ~SAVED_HOW_MASK;
}

WALK_INLINE void set_register(struct walk_state *state, __u32 number, __u64 value)
{
	state->registers[number % NR_REGISTERS] = value;
	state->known |= REGISTER_BIT(number % NR_REGISTERS);
	state->spilled &= ~REGISTER_BIT(number % NR_REGISTERS);
}

WALK_INLINE void set_spilled(struct walk_state *state, __u32 number, __u64 address)
{
	state->registers[number % NR_REGISTERS] = address;
	state->known |= REGISTER_BIT(number % NR_REGISTERS);
	state->spilled |= REGISTER_BIT(number % NR_REGISTERS);
}

/* Reads a spilled register back. */
WALK_FUNCTION int reload_register(walk_slot slot, __u32 number)
{
	struct walk *walk = walk_of(slot);
	__u64 value = 0;
	if (!walk || !walk_read(slot, walk, walk->state.registers[number % NR_REGISTERS], &value))
		return WALK_BAD_READ;
	set_register(&walk->state, number, value);
	return WALK_GOES_ON;
}

WALK_INLINE int get_register(walk_slot slot, struct walk *walk, __u32 number, __u64 *ret)
{
	number %= NR_REGISTERS;
	if (!(walk->state.known >> number & 1))
		return WALK_UNSUPPORTED;
	if ((walk->state.spilled >> number & 1) && reload_register(slot, number))
		return WALK_BAD_READ;
	*ret = walk->state.registers[number];
	return WALK_GOES_ON;
}

/* Moves to the caller. */
WALK_INLINE void return_to(struct walk *walk, __u64 pc, __u64 sp)
{
	walk->state.pc = pc & walk->address_mask;
	walk->state.interrupted = false;
	walk->state.by_frame_pointer = false;
	walk->state.known &= ~LINK_REGISTER_BIT;
	set_register(&walk->state, REG_SP, sp);
}
