#include "binary/unwind/frame_state.h"

#define MAX_FRAME_SIZE (256 << 20)

struct frame_state frame_at_entry(bool is_arm64)
{
	return (struct frame_state){
		.sp = is_arm64 ? 0 : -8,
		.fp = PLACE_UNKNOWN,
		.saved = { is_arm64 ? PLACE_UNKNOWN : -8, PLACE_UNCHANGED, PLACE_UNCHANGED,
			   PLACE_UNCHANGED },
		.constant_register = NO_REGISTER,
		.cfa_register = NO_REGISTER,
		.return_register = is_arm64 ? ARM64_LR : NO_REGISTER,
	};
}

bool frame_is_linked(const struct frame_state *state)
{
	return is_place(state->fp) && state->fp == state->saved[SAVED_FP];
}

static int32_t moved(int32_t place, int64_t distance)
{
	if (!is_place(place) || llabs(place + distance) > MAX_FRAME_SIZE)
		return PLACE_UNKNOWN;
	return (int32_t)(place + distance);
}

static int32_t place_of(const struct frame_state *state, const struct effect *effect,
			const struct registers *registers)
{
	if (effect->base == registers->sp)
		return moved(state->sp, effect->amount);
	bool is_fp = effect->base == registers->slots[SAVED_FP];
	return is_fp ? moved(state->fp, effect->amount) : PLACE_UNKNOWN;
}

/* SAVED_RETURN if the register has no slot. */
static enum saved_slot slot_of(uint8_t reg, const struct registers *registers)
{
	enum saved_slot slot = NR_SAVED_SLOTS - 1;
	while (slot != SAVED_RETURN && registers->slots[slot] != reg)
		slot--;
	return slot;
}

static void overwrite(struct frame_state *state, uint8_t reg, int32_t place,
		      const struct registers *registers)
{
	enum saved_slot slot = slot_of(reg, registers);
	if (slot != SAVED_RETURN && state->saved[slot] == PLACE_UNCHANGED)
		state->saved[slot] = PLACE_UNKNOWN;
	if (slot == SAVED_FP) {
		state->fp = place;
		state->next_push = state->cfa_slot = 0;
	}
	if (reg == state->cfa_register)
		state->cfa_register = NO_REGISTER;
	if (reg == registers->sp)
		state->sp = place;
	if (reg == state->constant_register)
		state->constant_register = NO_REGISTER;
	if (reg == state->return_register)
		state->return_register = NO_REGISTER;
	if (reg == ARM64_LR)
		state->link_is_stale = false;
}

static bool apply_set(struct frame_state *state, const struct effect *effect,
		      const struct registers *registers)
{
	int32_t place = place_of(state, effect, registers);
	if (effect->reg == registers->slots[SAVED_FP] && effect->base == registers->sp &&
	    !effect->amount && frame_is_linked(state) && place != state->fp && state->has_called)
		return false;
	bool copies_return = effect->base != NO_REGISTER &&
			     effect->base == state->return_register && !effect->amount;
	overwrite(state, effect->reg, place, registers);
	if (copies_return && !is_place(state->saved[SAVED_RETURN]))
		state->return_register = effect->reg;
	if (effect->base == NO_REGISTER) {
		state->constant_register = effect->reg;
		state->constant = effect->amount;
	}
	return true;
}

static void apply_load(struct frame_state *state, uint8_t reg, int32_t place,
		       const struct registers *registers)
{
	enum saved_slot slot = slot_of(reg, registers);
	overwrite(state, reg, PLACE_UNKNOWN, registers);
	if (is_place(place) && place == state->saved[SAVED_RETURN])
		state->return_register = reg;
	else if (is_place(place) && place == state->saved[slot])
		state->saved[slot] = PLACE_UNCHANGED;
}

static bool apply_store(struct frame_state *state, uint8_t reg, int32_t place,
			const struct registers *registers)
{
	enum saved_slot slot = slot_of(reg, registers);
	if (!is_place(place) || place >= 0)
		return true;
	if (reg == state->return_register && !is_place(state->saved[SAVED_RETURN]))
		state->saved[SAVED_RETURN] = place;
	else if (slot != SAVED_RETURN && state->saved[slot] == PLACE_UNCHANGED)
		state->saved[slot] = place;
	return reg != ARM64_LR || !state->link_is_stale;
}

static bool apply_effect(struct frame_state *state, const struct effect *effect,
			 const struct registers *registers)
{
	switch (effect->kind) {
	case EFFECT_SET:
		return apply_set(state, effect, registers);
	case EFFECT_ADD_SCALED:
		state->sp = effect->base == state->constant_register
				    ? moved(state->sp, (int64_t)state->constant * effect->amount)
				    : PLACE_UNKNOWN;
		return true;
	case EFFECT_LOAD:
		apply_load(state, effect->reg, place_of(state, effect, registers), registers);
		return true;
	default:
		return apply_store(state, effect->reg, place_of(state, effect, registers),
				   registers);
	}
}

static void forget_popped(struct frame_state *state, int32_t old_sp)
{
	for (size_t slot = 0; slot < NR_SAVED_SLOTS && is_place(state->sp); slot++)
		if (state->saved[slot] >= old_sp && state->saved[slot] < state->sp)
			state->saved[slot] = PLACE_UNKNOWN;
}

/* After the instruction's effects. Only pushes come between the frame record and the CFA's push. */
static void follow_realignment(struct frame_state *state, const struct instruction *instruction,
			       int32_t old_sp)
{
	const struct effect *first = instruction->effects, *end = first + instruction->nr_effects;
	int8_t push = state->next_push;
	for (const struct effect *effect = first; effect < end; effect++) {
		bool from_sp = effect->kind == EFFECT_SET && effect->base == X86_RSP;
		if (from_sp && effect->reg != X86_RSP && effect->reg != X86_RBP &&
		    moved(old_sp, effect->amount) == 0)
			state->cfa_register = effect->reg;
		else if (from_sp && effect->reg == X86_RBP && !effect->amount && !is_place(old_sp))
			state->next_push = -8;
		else if (push && effect->kind == EFFECT_STORE && effect->base == X86_RSP &&
			 effect->reg == state->cfa_register)
			state->cfa_slot = push;
	}
	if (push && sets_register(instruction, X86_RSP)) {
		bool is_push = instruction->size <= 2 && instruction->nr_effects == 2;
		state->next_push =
			(int8_t)(is_push && !state->cfa_slot && push > -64 ? push - 8 : 0);
	}
}

bool frame_apply(struct frame_state *state, const struct instruction *instruction, bool is_arm64)
{
	const struct registers *registers = registers_of(is_arm64);
	int32_t old_sp = state->sp;
	for (size_t i = 0; i < instruction->nr_effects; i++)
		if (!apply_effect(state, &instruction->effects[i], registers))
			return false;
	for (uint32_t left = instruction->written; left; left &= left - 1)
		overwrite(state, __builtin_ctz(left), PLACE_UNKNOWN, registers);
	forget_popped(state, old_sp);
	if (!is_arm64)
		follow_realignment(state, instruction, old_sp);
	if (instruction->flow == FLOW_CALL) {
		state->constant_register = state->return_register = NO_REGISTER;
		state->link_is_stale = is_arm64;
		state->has_called = true;
	}
	/* No caller would survive either of these, so there is no caller. */
	if (state->made_syscall &&
	    (state->saved[SAVED_FP] == PLACE_UNKNOWN || (is_place(state->sp) && state->sp > 0)))
		state->is_root = true;
	state->made_syscall = instruction->flow == FLOW_SYSCALL ||
			      (state->made_syscall && !state->has_called && state->sp == old_sp);
	return true;
}

bool frames_agree(const struct frame_state *a, const struct frame_state *b)
{
	if (a->is_root || b->is_root)
		return a->is_root == b->is_root;
	if (frame_is_linked(a) && frame_is_linked(b))
		return a->fp == b->fp;
	return a->sp == b->sp || !is_place(a->sp) || !is_place(b->sp);
}

#define FORGET_UNLESS_EQUAL(field, unknown)                              \
	if (state->field != other->field && state->field != (unknown)) { \
		state->field = unknown;                                  \
		has_changed = true;                                      \
	}

bool frame_join(struct frame_state *state, const struct frame_state *other)
{
	bool has_changed = false;
	FORGET_UNLESS_EQUAL(sp, PLACE_UNKNOWN)
	FORGET_UNLESS_EQUAL(fp, PLACE_UNKNOWN)
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++)
		FORGET_UNLESS_EQUAL(saved[slot], PLACE_UNKNOWN)
	FORGET_UNLESS_EQUAL(return_register, NO_REGISTER)
	FORGET_UNLESS_EQUAL(is_root, false)
	FORGET_UNLESS_EQUAL(cfa_register, NO_REGISTER)
	FORGET_UNLESS_EQUAL(next_push, 0)
	FORGET_UNLESS_EQUAL(cfa_slot, 0)
	if (state->constant_register != NO_REGISTER &&
	    (state->constant_register != other->constant_register ||
	     state->constant != other->constant)) {
		state->constant_register = NO_REGISTER;
		has_changed = true;
	}
	return has_changed;
}

int16_t saved_at(int32_t place, const struct unwind_rule *rule)
{
	if (!is_place(place))
		return place == PLACE_UNCHANGED ? SAVED_UNCHANGED : SAVED_LOST;
	if (place >= INT16_MIN)
		return saved_value(SAVED_AT_CFA, place);
	return saved_value(SAVED_AT_CFA_REG, (int64_t)place + rule->cfa_offset);
}

struct unwind_rule frame_rule(const struct frame_state *state, bool is_arm64)
{
	const struct registers *registers = registers_of(is_arm64);
	if (state->is_root)
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if (state->cfa_slot)
		return (struct unwind_rule){ .deref.before = state->cfa_slot,
					     .kind = RULE_DEREF,
					     .cfa_register = X86_RBP,
					     .flags = RULE_CLOBBERS_OTHERS,
					     .saved = { saved_value(SAVED_AT_CFA, -8),
							saved_value(SAVED_AT_FP, 0), SAVED_LOST,
							SAVED_LOST } };
	/* A linked frame stays right even where a callee pops its arguments. */
	bool by_fp = frame_is_linked(state) || !is_place(state->sp);
	int32_t base = by_fp ? state->fp : state->sp;
	if (!is_place(base) || base > 0)
		return (struct unwind_rule){ .kind = RULE_NONE };
	struct unwind_rule rule = { .kind = RULE_OFFSET,
				    .cfa_register =
					    by_fp ? registers->slots[SAVED_FP] : registers->sp,
				    .cfa_offset = -base };
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++)
		rule.saved[slot] = saved_at(state->saved[slot], &rule);
	if (state->sp != frame_at_entry(is_arm64).sp)
		rule.flags = RULE_CLOBBERS_OTHERS;
	if (rule.saved[SAVED_RETURN] != SAVED_LOST)
		return rule;
	if (state->return_register == NO_REGISTER)
		return (struct unwind_rule){ .kind = RULE_NONE };
	rule.saved[SAVED_RETURN] =
		state->return_register == ARM64_LR
			? SAVED_UNCHANGED
			: saved_value(SAVED_IN_REGISTER, 8L * state->return_register);
	return rule;
}
