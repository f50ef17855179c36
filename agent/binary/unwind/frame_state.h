/* What is known of a function's frame before one instruction, from following its code. */
#pragma once
#include "binary/unwind/instruction.h"
#include "binary/unwind/layer.h"

/* Places on the stack count from the CFA. These two are no places. */
#define PLACE_UNKNOWN INT32_MAX
#define PLACE_UNCHANGED (INT32_MAX - 1)

static inline bool is_place(int32_t place)
{
	return place < PLACE_UNCHANGED;
}

struct frame_state {
	int32_t sp, fp; /* Where they point. */
	int32_t saved[NR_SAVED_SLOTS];
	uint16_t constant;
	uint8_t constant_register;
	uint8_t return_register; /* Which holds the return address, if any does. */

	/*
	 * gcc realigns a frame on x86-64 by putting the CFA in a register, rounding sp,
	 * making a frame record and pushing that register. The last two fields count
	 * from the frame pointer, and are 0 if not known.
	 */
	uint8_t cfa_register;
	int8_t next_push, cfa_slot;

	bool link_is_stale; /* arm64's link register is as a call left it. */
	bool has_called, made_syscall;
	bool is_root; /* This is a new thread, back from clone() on a stack of its own. */
};

struct frame_state frame_at_entry(bool is_arm64);
/* False if the instruction makes sense only as the start of another function. */
bool frame_apply(struct frame_state *state, const struct instruction *instruction, bool is_arm64);
/* The frame pointer points at its own saved value. */
bool frame_is_linked(const struct frame_state *state);
/* Whether two paths that meet agree on where the frame is. */
bool frames_agree(const struct frame_state *a, const struct frame_state *b);
/* Forgets whatever @other does not confirm. False if that was nothing. */
bool frame_join(struct frame_state *state, const struct frame_state *other);
struct unwind_rule frame_rule(const struct frame_state *state, bool is_arm64);
/* A place as a saved value of @rule, whose CFA is set. */
int16_t saved_at(int32_t place, const struct unwind_rule *rule);
