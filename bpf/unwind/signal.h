/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Crosses the frame that the kernel builds for a signal handler. */
#pragma once
#include "bpf/unwind/core.h"

WALK_FUNCTION int cross_signal_frame(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct walk_state *state = &walk->state;
	__u64 frame = state->registers[REG_SP], pc = 0;
	/* On arm64 the kernel's frame record lies above a frame of unknown size. */
	if (ARCH_ARM64 && state->by_frame_pointer)
		return WALK_UNSUPPORTED;
	for (__u32 number = 0; number < (ARCH_ARM64 ? 32 : 16); number++)
		state->registers[number] =
			frame + SIGNAL_REGISTERS + 8ULL * signal_register_position(number);
	state->known = state->spilled = ALL_REGISTERS;
	if (!walk_read(slot, walk, frame + SIGNAL_PC, &pc) || reload_register(slot, REG_SP))
		return WALK_BAD_READ;
	state->pc = pc;
	state->interrupted = true;
	state->by_frame_pointer = false;
	return WALK_GOES_ON;
}
