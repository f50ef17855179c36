/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gets from a Go thread's own stack to the goroutine that it works for. */
#pragma once
#include "bpf/unwind/frame_pointer.h"
#include "bpf/unwind/go_layout.h"

/* Where the frame of runtime.cgocallback keeps the stack pointer of the callback before it. */
#define GO_CALLBACK_OUTER_SP (ARCH_ARM64 ? 16 : 0)

/* The m of @g, or 0 if @g is no goroutine. */
WALK_FUNCTION __u64 go_thread_of(walk_slot slot, __u64 g)
{
	struct walk *walk = walk_of(slot);
	if (!walk || !g || g % 8)
		return 0;
	__u64 m = peek_or_zero(walk, g + GO_G_M);
	__u64 g0 = m && m != g ? peek_or_zero(walk, m + GO_M_G0) : 0;
	return g0 && g0 != m && peek_or_zero(walk, g0 + GO_G_M) == m ? m : 0;
}

/* A callback leaves its frame as the thread's saved place, and the earlier place in that frame. */
WALK_FUNCTION __u64 go_find_callback(walk_slot slot, __u64 m)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u64 sp = peek_or_zero(walk, peek_or_zero(walk, m + GO_M_G0) + GO_G_SAVED_SP);
	return peek_or_zero(walk, sp + GO_CALLBACK_OUTER_SP) - sp < MAX_FRAME_SIZE ? sp : 0;
}

/* Reads the heap, so the kernel calls it before it hands a walk to the host. */
WALK_FUNCTION int go_find_goroutine(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return GOROUTINE_NOT_FOUND;
	__u64 g = 0;
	get_register(slot, walk, REG_GO_G, &g);
	__u64 m = go_thread_of(slot, g);
	if (!m)
		m = go_thread_of(slot, peek_or_zero(walk, walk->state.thread_pointer + GO_TLS_G));
	if (!m)
		return GOROUTINE_NOT_FOUND;

	/* Only the right offset leads to a g that points back at its m. */
	for (__u64 shift = 0; shift <= 8; shift += 8) {
		g = peek_or_zero(walk, m + GO_M_CURRENT_G + shift);
		if (!g || peek_or_zero(walk, g + GO_G_M) != m)
			continue;
		struct goroutine *found = &walk->state.goroutine;
		found->stack_low = peek_or_zero(walk, g + GO_G_STACK_LOW);
		found->stack_high = peek_or_zero(walk, g + GO_G_STACK_HIGH);
		found->sp = peek_or_zero(walk, g + GO_G_SAVED_SP);
		found->pc = peek_or_zero(walk, g + GO_G_SAVED_PC);
		found->link = peek_or_zero(walk, g + GO_G_SAVED_LINK + shift);
		found->callback_sp = go_find_callback(slot, m);
		return GOROUTINE_FOUND;
	}
	return GOROUTINE_NONE;
}

WALK_INLINE bool goroutine_holds(const struct goroutine *goroutine, __u64 address)
{
	return address >= goroutine->stack_low && address < goroutine->stack_high;
}

WALK_INLINE bool on_goroutine_stack(const struct walk_state *state)
{
	return goroutine_holds(&state->goroutine, state->registers[REG_SP]);
}

WALK_INLINE int go_leave_morestack_early(walk_slot slot, struct walk *walk)
{
	__u64 pc = 0, link = 0;
	if (get_register(slot, walk, ARM64_LR, &pc) ||
	    get_register(slot, walk, walk->rule.operand, &link))
		return WALK_UNSUPPORTED;
	return_to(walk, pc, walk->state.registers[REG_SP]);
	set_register(&walk->state, ARM64_LR, link);
	walk->rule.kind = RULE_NONE;
	return WALK_GOES_ON;
}

/* Leaves walk->rule to be applied, unless it sets its kind to RULE_NONE. */
WALK_FUNCTION int go_switch_stack(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct walk_state *state = &walk->state;
	if (ARCH_ARM64 && walk->rule.operand)
		return go_leave_morestack_early(slot, walk);
	if (state->goroutine_state == GOROUTINE_NOT_SOUGHT)
		state->goroutine_state = go_find_goroutine(slot);
	if (state->goroutine_state != GOROUTINE_FOUND)
		return state->goroutine_state == GOROUTINE_NONE ? WALK_ROOT : WALK_BAD_READ;
	if (on_goroutine_stack(state) && walk->rule.kind != RULE_GO_MORESTACK)
		return WALK_GOES_ON;
	set_register(state, REG_SP, state->goroutine.sp);
	if (walk->rule.kind == RULE_GO_MORESTACK) {
		return_to(walk, state->goroutine.pc, state->goroutine.sp);
		if (ARCH_ARM64)
			set_register(state, ARM64_LR, state->goroutine.link);
		walk->rule.kind = RULE_NONE;
	}
	return WALK_GOES_ON;
}

/*
 * runtime.cgocallback has a frame on both stacks. This moves to the one under the C code, and notes
 * where the goroutine goes on. If that cannot be read, the walk passes over the C frames.
 */
WALK_FUNCTION int go_leave_callback(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	struct walk_state *state = &walk->state;
	struct goroutine *goroutine = &state->goroutine;
	if (state->goroutine_state == GOROUTINE_NOT_SOUGHT)
		state->goroutine_state = go_find_goroutine(slot);
	__u64 outer_sp = 0;
	if (state->goroutine_state != GOROUTINE_FOUND || !on_goroutine_stack(state) ||
	    !walk_read(slot, walk, goroutine->callback_sp + GO_CALLBACK_OUTER_SP, &outer_sp))
		return 0;
	goroutine->sp = state->registers[REG_SP] + walk->rule.cfa_offset;
	set_register(state, REG_SP, goroutine->callback_sp);
	goroutine->callback_sp = outer_sp;
	return 0;
}

/* After the rule of an injected call has been applied: its caller made no call. */
WALK_INLINE void go_resume_interrupted(struct walk_state *state)
{
	state->interrupted = true;
	if (ARCH_ARM64) {
		set_spilled(state, ARM64_LR, state->registers[REG_SP]);
		state->registers[REG_SP] += 16;
	}
}
