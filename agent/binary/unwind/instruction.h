/* As much of a machine instruction as unwinding needs: its size, where it goes, what it writes. */
#pragma once
#include "base/cursor.h"
#include "binary/unwind/registers.h"

enum flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_SYSCALL,
	FLOW_CALL,
	FLOW_BRANCH, /* To the target or to the next instruction. */
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
	FLOW_INVALID,
};

enum effect_kind {
	EFFECT_SET,	   /* reg = base + amount; with no base, a constant */
	EFFECT_ADD_SCALED, /* reg += base * amount */
	EFFECT_LOAD,	   /* reg = *(base + amount) */
	EFFECT_STORE,	   /* *(base + amount) = reg */
};

struct effect {
	enum effect_kind kind : 8;
	uint8_t reg, base;
	int32_t amount;
};

struct instruction {
	uint8_t size; /* Never zero. */
	enum flow flow : 8;
	bool has_target;
	bool is_linkage;  /* An indirect jump of a form that only leads to a function's start. */
	int64_t distance; /* From the instruction's start to its target. */
	/* Registers that it gives other values than `effects` say. Implied scratch ones are left
	 * out. */
	uint32_t written;
	uint8_t nr_effects;
	struct effect effects[3];
};

struct instruction decode_x86(struct cursor code);
struct instruction decode_arm64(struct cursor code);

static inline struct instruction decode(struct cursor code, bool is_arm64)
{
	return is_arm64 ? decode_arm64(code) : decode_x86(code);
}

static inline void add_effect(struct instruction *instruction, struct effect effect)
{
	instruction->effects[instruction->nr_effects++] = effect;
}

static inline bool falls_through(const struct instruction *instruction)
{
	return instruction->flow < FLOW_JUMP;
}

static inline bool sets_register(const struct instruction *instruction, uint8_t reg)
{
	for (size_t i = 0; i < instruction->nr_effects; i++)
		if (instruction->effects[i].reg == reg &&
		    instruction->effects[i].kind != EFFECT_STORE)
			return true;
	return instruction->written >> reg & 1;
}
