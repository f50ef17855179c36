#include "binary/unwind/instruction.h"

/* Number 31 is the stack pointer in some operands, and the zero register in the others. */
#define ZERO_REGISTER 31
#define NOP 0xd503201f

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	int32_t sign = 1 << (count - 1);
	return (int32_t)(bits(word, low, count) ^ (uint32_t)sign) - sign;
}

static uint32_t unless_zero(uint32_t reg)
{
	return reg == ZERO_REGISTER ? 0 : 1U << reg;
}

static void set_target(struct instruction *instruction, enum flow flow, int32_t words)
{
	instruction->flow = flow;
	instruction->has_target = true;
	instruction->distance = 4L * words;
}

static void describe_branch(uint32_t word, struct instruction *instruction)
{
	if ((word & 0x7c000000) == 0x14000000) {
		set_target(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP,
			   signed_bits(word, 0, 26));
	} else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) {
		set_target(instruction, FLOW_BRANCH, signed_bits(word, 5, 19));
	} else if ((word & 0x7e000000) == 0x36000000) {
		set_target(instruction, FLOW_BRANCH, signed_bits(word, 5, 14));
	} else if ((word & 0xfe000000) == 0xd6000000) {
		unsigned operation = bits(word, 21, 3), reg = bits(word, 5, 5);
		bool is_return = operation == 2 && (reg == ARM64_LR || reg == ZERO_REGISTER);
		instruction->flow = is_return	     ? FLOW_RETURN
				    : operation == 1 ? FLOW_CALL
						     : FLOW_JUMP;
		instruction->is_linkage = reg == 17;
	} else if (word >> 24 == 0xd4) {
		instruction->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSCALL : FLOW_TRAP;
	} else if (word == NOP) {
		instruction->flow = FLOW_PADDING;
	} else if (word >> 21 == 0xd5200000 >> 21) { /* mrs */
		instruction->written = unless_zero(bits(word, 0, 5));
	}
}

static void describe_immediate(uint32_t word, struct instruction *instruction)
{
	uint8_t reg = bits(word, 0, 5), base = bits(word, 5, 5);
	unsigned group = bits(word, 23, 3);
	bool sets_flags = group == 4 ? bits(word, 29, 2) == 3 : bits(word, 29, 1);
	if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
		int32_t amount = (int32_t)bits(word, 10, 12) << (bits(word, 22, 1) ? 12 : 0);
		add_effect(instruction, (struct effect){ EFFECT_SET, reg, base,
							 bits(word, 30, 1) ? -amount : amount });
	} else if ((word & 0x7fe00000) == 0x52800000 && reg != ZERO_REGISTER) { /* movz */
		add_effect(instruction, (struct effect){ EFFECT_SET, reg, NO_REGISTER,
							 (int32_t)bits(word, 5, 16) });
	} else {
		bool may_be_sp = group >= 2 && group <= 4 && !sets_flags;
		instruction->written = may_be_sp ? 1U << reg : unless_zero(reg);
	}
}

static void describe_register(uint32_t word, struct instruction *instruction)
{
	uint8_t reg = bits(word, 0, 5), other = bits(word, 16, 5);
	if ((word & 0xbfe0ffff) == 0x8b2063ff && other != ZERO_REGISTER) /* sp, sp, other */
		add_effect(instruction, (struct effect){ EFFECT_ADD_SCALED, reg, other,
							 bits(word, 30, 1) ? -1 : 1 });
	else if ((word & 0xffe0ffe0) == 0xaa0003e0 && reg != ZERO_REGISTER &&
		 other != ZERO_REGISTER)
		add_effect(instruction, (struct effect){ EFFECT_SET, reg, other });
	else if ((word & 0x3fe00000) == 0x0b200000) /* Extended add and sub may write sp. */
		instruction->written = 1U << reg;
	else if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has its flags in that field. */
		instruction->written = unless_zero(reg);
}

struct transfer {
	uint8_t regs[2], nr_regs, base;
	bool is_load, is_whole, writes_back, is_post_indexed;
	int32_t offset;
};

static void describe_transfer(const struct transfer *transfer, struct instruction *instruction)
{
	int32_t offset = transfer->is_post_indexed ? 0 : transfer->offset;
	for (unsigned i = 0; i < transfer->nr_regs; i++, offset += 8) {
		uint8_t reg = transfer->regs[i];
		if (transfer->is_whole && reg != ZERO_REGISTER)
			add_effect(instruction,
				   (struct effect){ transfer->is_load ? EFFECT_LOAD : EFFECT_STORE,
						    reg, transfer->base, offset });
		else if (transfer->is_load)
			instruction->written |= unless_zero(reg);
	}
	if (transfer->writes_back)
		add_effect(instruction, (struct effect){ EFFECT_SET, transfer->base, transfer->base,
							 transfer->offset });
}

static void describe_memory(uint32_t word, struct instruction *instruction)
{
	bool is_vector = bits(word, 26, 1);
	unsigned size = bits(word, 30, 2), group = bits(word, 28, 2);
	struct transfer transfer = { .regs = { bits(word, 0, 5), bits(word, 10, 5) },
				     .nr_regs = !is_vector,
				     .base = bits(word, 5, 5),
				     .is_load = bits(word, 22, group == 3 ? 2 : 1) };
	if (group == 2) { /* Pairs. */
		transfer.nr_regs *= 2;
		transfer.is_whole = size == 2;
		transfer.offset = signed_bits(word, 15, 7) * (4 << (is_vector ? size : size >> 1));
		transfer.writes_back = bits(word, 23, 1);
		transfer.is_post_indexed = bits(word, 23, 2) == 1;
	} else if (group == 3 && size == 3 && bits(word, 23, 1) && !is_vector) { /* Prefetches. */
		return;
	} else if (group == 3 && bits(word, 24, 1)) {
		transfer.is_whole = size == 3;
		transfer.offset = (int32_t)bits(word, 10, 12) << size;
	} else if (group == 3 && !bits(word, 21, 1)) {
		transfer.is_whole = size == 3;
		transfer.offset = signed_bits(word, 12, 9);
		transfer.writes_back = bits(word, 10, 1);
		transfer.is_post_indexed = bits(word, 10, 2) == 1;
	} else if (group == 0 && is_vector) { /* Structures, which may step their base. */
		instruction->written = bits(word, 23, 1) << transfer.base;
	} else if (group == 1 || (group == 3 && !bits(word, 10, 2))) { /* Literals and atomics. */
		transfer.is_load = true;
	}
	describe_transfer(&transfer, instruction);
}

struct instruction decode_arm64(struct cursor code)
{
	struct instruction instruction = { .size = 4 };
	uint32_t word = cursor_u32(&code);
	unsigned group = bits(word, 25, 4);
	if (group == 0 && !(word >> 31))
		instruction.flow = word >> 16 || code.failed ? FLOW_INVALID : FLOW_TRAP;
	else if (group >> 1 == 4)
		describe_immediate(word, &instruction);
	else if (group >> 1 == 5)
		describe_branch(word, &instruction);
	else if ((group & 5) == 4)
		describe_memory(word, &instruction);
	else if ((group & 7) == 5)
		describe_register(word, &instruction);
	else if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl, for SVE's frames. */
		instruction.written = 1U << bits(word, 0, 5);
	else if ((word & 0x7f26fc00) == 0x1e200000 || (word & 0x7f27fc00) == 0x1e260000 ||
		 (word & 0xbfe0ec00) == 0x0e002c00) /* From a vector register to a general one. */
		instruction.written = unless_zero(bits(word, 0, 5));
	return instruction;
}
