/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Walks compiled code by the rules in its file's table. */
#pragma once
#include "bpf/unwind/frame_pointer.h"
#include "bpf/unwind/go.h"
#include "bpf/unwind/signal.h"

/* What a saved value's place can count from. */
struct frame_bases {
	__u64 cfa, cfa_register;
};

/* The general case of restore_register(). */
WALK_FUNCTION int restore_rare(walk_slot slot, __u32 number, __s32 saved, __u64 cfa_register)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return 0;
	__u32 how = saved & SAVED_HOW_MASK;
	__s64 distance = saved_distance((__s16)saved);
	__u64 value = 0;
	if (how == SAVED_AT_CFA_REG)
		set_spilled(&walk->state, number, cfa_register + distance);
	else if (how == SAVED_AT_FP && !get_register(slot, walk, REG_FP, &value))
		set_spilled(&walk->state, number, value + distance);
	else if (how == SAVED_IN_REGISTER && !get_register(slot, walk, (__u64)distance / 8, &value))
		set_register(&walk->state, number, value);
	else
		walk->state.known &= ~REGISTER_BIT(number % NR_REGISTERS);
	return 0;
}

WALK_INLINE void restore_register(walk_slot slot, struct walk *walk, __u32 number, __s16 saved,
				  const struct frame_bases *bases)
{
	if ((saved & SAVED_HOW_MASK) == SAVED_AT_CFA)
		set_spilled(&walk->state, number, bases->cfa + saved_distance(saved));
	else if (saved)
		restore_rare(slot, number, saved, bases->cfa_register);
}

/* The CFA of a rule that dereferences; 0 if it cannot be had. */
WALK_FUNCTION __u64 dereference_cfa(walk_slot slot, __u64 base)
{
	struct walk *walk = walk_of(slot);
	__u64 index = 0, cfa = 0;
	if (!walk)
		return 0;
	const struct unwind_rule *rule = &walk->rule;
	if (rule->kind == RULE_DEREF_INDEXED && get_register(slot, walk, rule->operand, &index))
		return 0;
	if (!walk_read(slot, walk, base + rule->deref.before + index * 8, &cfa))
		return 0;
	return cfa + rule->deref.after;
}

/*
 * An arm64 frame record may lie anywhere in its frame, so following one leaves sp unknown. It can
 * be worked out again if this frame's own record is where the frame pointer says.
 */
WALK_FUNCTION int recover_stack_pointer(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 fp = 0;
	if (!walk || get_register(slot, walk, REG_FP, &fp))
		return WALK_NO_RULE;
	const struct unwind_rule *rule = &walk->rule;
	__u32 how = rule->saved[SAVED_FP] & SAVED_HOW_MASK;
	if (how != SAVED_AT_CFA && how != SAVED_AT_CFA_REG)
		return WALK_NO_RULE;
	__u64 sp = fp - saved_distance(rule->saved[SAVED_FP]) -
		   (how == SAVED_AT_CFA ? rule->cfa_offset : 0);
	if (sp - walk->state.registers[REG_SP] > MAX_FRAME_SIZE)
		return WALK_NO_RULE;
	set_register(&walk->state, REG_SP, sp);
	return WALK_GOES_ON;
}

WALK_INLINE int find_bases(walk_slot slot, struct walk *walk, struct frame_bases *ret)
{
	const struct unwind_rule *rule = &walk->rule;
	if (ARCH_ARM64 && walk->state.by_frame_pointer && rule->cfa_register == REG_SP &&
	    recover_stack_pointer(slot))
		return WALK_NO_RULE;
	int end = get_register(slot, walk, rule->cfa_register, &ret->cfa_register);
	if (end)
		return end;
	if (rule->kind == RULE_DEREF || rule->kind == RULE_DEREF_INDEXED) {
		ret->cfa = dereference_cfa(slot, ret->cfa_register);
		return ret->cfa ? WALK_GOES_ON : WALK_BAD_READ;
	}
	ret->cfa = ret->cfa_register + rule->cfa_offset;
	if (rule->kind == RULE_PLT && walk->state.pc % 16 >= rule->operand)
		ret->cfa += 8;
	return WALK_GOES_ON;
}

/* An arm64 entry stub may clear the frame pointer and the link register, and leave by a jump. */
WALK_FUNCTION int end_at_zero(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	__u64 fp = 0;
	if (walk && walk->runtime.kind && walk->runtime.traits & RUNTIME_HAS_COROUTINES)
		return WALK_ROOT;
	return walk && ARCH_ARM64 && !get_register(slot, walk, REG_FP, &fp) && !fp
		       ? WALK_ROOT
		       : WALK_BAD_RETURN;
}

WALK_INLINE bool is_new_thread(walk_slot slot, struct walk *walk)
{
	__u64 result = 0;
	return !get_register(slot, walk, 0, &result) && !result;
}

/* x86-64 has no link register, so the return address passes through a spare number there. */
#define REG_RETURN (ARCH_ARM64 ? ARM64_LR : X86_RIP)

WALK_FUNCTION int apply_rule(walk_slot slot)
{
	struct walk *walk = walk_of(slot);
	if (!walk)
		return WALK_BAD_READ;
	struct walk_state *state = &walk->state;
	const struct unwind_rule *rule = &walk->rule;
	struct frame_bases bases = { 0 };
	int end = find_bases(slot, walk, &bases);
	if (end)
		return end;

	__u64 pc = 0;
	__s16 saved_return = rule->saved[SAVED_RETURN];
	if ((saved_return & SAVED_HOW_MASK) == SAVED_AT_CFA) {
		if (!walk_read(slot, walk, bases.cfa + saved_distance(saved_return), &pc))
			return WALK_BAD_READ;
	} else {
		restore_register(slot, walk, REG_RETURN, saved_return, &bases);
		end = get_register(slot, walk, REG_RETURN, &pc);
		if (end)
			return end;
		state->known &= ~REGISTER_BIT(REG_RETURN);
	}
	if (pc == state->pc && bases.cfa == state->registers[REG_SP])
		return WALK_BAD_RETURN;

	/* The frame pointer comes last, since the others may be saved relative to it. */
	restore_register(slot, walk, REG_BASE, rule->saved[SAVED_BASE], &bases);
	restore_register(slot, walk, REG_GO_G, rule->saved[SAVED_GO_G], &bases);
	restore_register(slot, walk, REG_FP, rule->saved[SAVED_FP], &bases);
	if (rule->flags & RULE_CLOBBERS_OTHERS)
		state->known &= ~OTHER_CALLEE_SAVED;
	return_to(walk, pc, bases.cfa);
	if (!state->pc)
		return end_at_zero(slot);
	if (rule->kind == RULE_GO_INJECTED)
		go_resume_interrupted(state);
	return WALK_GOES_ON;
}

WALK_INLINE int leave_frame(walk_slot slot, struct walk *walk)
{
	switch (walk->rule.kind) {
	case RULE_OFFSET:
	case RULE_DEREF:
	case RULE_DEREF_INDEXED:
	case RULE_PLT:
	case RULE_GO_INJECTED:
		return apply_rule(slot);
	case RULE_CLONE:
		return is_new_thread(slot, walk) ? WALK_ROOT : apply_rule(slot);
	case RULE_GO_CALLBACK:
		go_leave_callback(slot);
		return apply_rule(slot);
	case RULE_ROOT:
		return WALK_ROOT;
	case RULE_NONE:
		return follow_frame_pointer(slot);
	case RULE_SIGNAL:
		return cross_signal_frame(slot);
	case RULE_GO_SYSTEMSTACK:
	case RULE_GO_ASMCGOCALL:
	case RULE_GO_MORESTACK: {
		int end = go_switch_stack(slot);
		return end || walk->rule.kind == RULE_NONE ? end : apply_rule(slot);
	}
	default:
		return WALK_UNSUPPORTED;
	}
}

WALK_INLINE int native_step(walk_slot slot, struct walk *walk)
{
	struct walk_state *state = &walk->state;
	/* A call may be the end of its function, so a return address is looked up less one. */
	__u64 address = state->pc - !state->interrupted;
	int end = walk_find_rule(slot, walk, address);
	if (end)
		return end == WALK_BAD_RETURN && state->by_frame_pointer ? WALK_NO_RULE : end;
	if (!walk->code_page && walk->rule.kind == RULE_NONE && walk->runtime.kind &&
	    walk->runtime.traits & RUNTIME_CLAIMS_ANONYMOUS)
		return WALK_CLAIMED;
	if (walk->runtime.kind &&
	    walk->code_page - walk->runtime.first_claimed_page < walk->runtime.nr_claimed_pages)
		return WALK_CLAIMED;
	if (!walk->code_page)
		note_anonymous_code(walk);
	if (walk->rule.flags & RULE_ENTERED_BY_RETURN && !state->interrupted) {
		state->interrupted = true;
		return WALK_GOES_ON;
	}
	if (!push_frame(walk, FRAME_NATIVE, address, walk->code_page))
		return WALK_TOO_DEEP;
	return state->is_32_bit ? WALK_32_BIT : leave_frame(slot, walk);
}
