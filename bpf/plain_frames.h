/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A short cut through the commonest frames: a cached rule that counts from the stack pointer, in
 * the mapping of the frame before. It stops short of any other, and leaves that to native_step().
 */
#pragma once
#include "bpf/unwind/core.h"

#define PLAIN_FRAMES_PER_CALL 16

/* Whether the return address is at the CFA, and each other value there or unchanged. */
INLINE_FUNCTION bool is_plain(const struct unwind_rule *rule)
{
	__s16 any = rule->saved[SAVED_FP] | rule->saved[SAVED_BASE] | rule->saved[SAVED_GO_G];
	return rule->kind == RULE_OFFSET && rule->cfa_register == REG_SP &&
	       !(rule->flags & RULE_ENTERED_BY_RETURN) && rule->cfa_offset > 0 &&
	       (rule->saved[SAVED_RETURN] & SAVED_HOW_MASK) == SAVED_AT_CFA &&
	       !(any & SAVED_HOW_MASK & ~SAVED_AT_CFA);
}

INLINE_FUNCTION void restore_plain(struct walk_state *state, __u32 number, __s16 saved, __u64 cfa)
{
	if (saved & SAVED_AT_CFA)
		set_spilled(state, number, cfa + saved_distance(saved));
}

INLINE_FUNCTION bool take_plain_frame(walk_slot index, struct slot *slot)
{
	struct walk *walk = &slot->walk;
	struct walk_state *state = &walk->state;
	__u64 address = state->pc - 1, within = address - slot->mapping.start;
	__u64 code_address = slot->mapping.code_address + within, pc = 0;
	const struct cached_rule *cached = cached_rule_for(slot, code_address, false);
	const struct unwind_rule *rule = &cached->rule;
	if (within >= slot->mapping.end - slot->mapping.start ||
	    cached->code_address != code_address || !is_plain(rule))
		return false;
	__u64 cfa = state->registers[REG_SP] + rule->cfa_offset;
	if (!walk_read(index, walk, cfa + saved_distance(rule->saved[SAVED_RETURN]), &pc) ||
	    !(pc & walk->address_mask) ||
	    !push_frame(walk, FRAME_NATIVE, address, code_page_of(code_address)))
		return false;
	restore_plain(state, REG_BASE, rule->saved[SAVED_BASE], cfa);
	restore_plain(state, REG_GO_G, rule->saved[SAVED_GO_G], cfa);
	restore_plain(state, REG_FP, rule->saved[SAVED_FP], cfa);
	if (rule->flags & RULE_CLOBBERS_OTHERS)
		state->known &= ~OTHER_CALLEE_SAVED;
	return_to(walk, pc, cfa);
	return true;
}

GLOBAL_FUNCTION int walk_plain_frames(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	const struct walk_state *state = &slot->walk.state;
	/* Runtimes other than Python claim some frames. */
	if (slot->walk.runtime.kind > RUNTIME_PYTHON || state->next_kind != FRAME_NATIVE ||
	    state->interrupted || state->by_frame_pointer || !slot->mapping.code_address ||
	    !((state->known & ~state->spilled) & REGISTER_BIT(REG_SP)))
		return 0;
	for (int i = 0; i < PLAIN_FRAMES_PER_CALL && take_plain_frame(index, slot); i++)
		continue;
	return 0;
}
