#include <dwarf.h>

#include "binary/unwind/cfi.h"
#include "binary/unwind/registers.h"

#define MAX_TERMS 4
#define UNSUPPORTED ((struct unwind_rule){ .kind = RULE_UNSUPPORTED })

/* base + 8 * index + offset, or what is stored there plus `after`. */
struct term {
	uint8_t base, index;
	bool is_loaded;
	uint64_t offset, after;
};

static struct term constant(uint64_t value)
{
	return (struct term){ .base = NO_REGISTER, .index = NO_REGISTER, .offset = value };
}

static bool is_constant(const struct term *term)
{
	return term->base == NO_REGISTER && term->index == NO_REGISTER && !term->is_loaded;
}

static bool add_term(struct term *sum, struct term other)
{
	if (is_constant(&other)) {
		*(sum->is_loaded ? &sum->after : &sum->offset) += other.offset;
		return true;
	}
	if (sum->is_loaded || other.is_loaded || other.base != NO_REGISTER ||
	    sum->index != NO_REGISTER)
		return false;
	sum->index = other.index;
	sum->offset += other.offset;
	return true;
}

static bool times_eight(struct term *term)
{
	if (term->is_loaded || term->index != NO_REGISTER)
		return false;
	*term = (struct term){ .base = NO_REGISTER,
			       .index = term->base,
			       .offset = term->offset * 8 };
	return true;
}

static bool read_operand(struct cursor *expression, uint8_t opcode, struct term *ret)
{
	if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
		*ret = constant(opcode - DW_OP_lit0);
	} else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
		*ret = constant(cursor_sleb128(expression));
		ret->base = opcode - DW_OP_breg0;
	} else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
		*ret = constant(cursor_leb128(expression, opcode == DW_OP_consts));
	} else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
		unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
		uint64_t sign = (uint64_t)((opcode - DW_OP_const1u) % 2) << (8 * size - 1);
		*ret = constant((cursor_uint(expression, size) ^ sign) - sign);
	} else {
		return false;
	}
	return true;
}

static bool apply_binary(uint8_t opcode, struct term *left, struct term right)
{
	if (opcode == DW_OP_plus)
		return add_term(left, right);
	if (!is_constant(&right))
		return false;
	if (opcode == DW_OP_minus)
		return add_term(left, constant(-right.offset));
	if ((opcode == DW_OP_mul && right.offset == 8) ||
	    (opcode == DW_OP_shl && right.offset == 3))
		return times_eight(left);
	return false;
}

/* Runs an expression on symbols in place of values. False if no term can say the result. */
static bool evaluate(struct cursor expression, struct term *ret)
{
	struct term stack[MAX_TERMS];
	size_t depth = 0;
	while (cursor_left(&expression)) {
		uint8_t opcode = cursor_u8(&expression);
		if (depth < MAX_TERMS && read_operand(&expression, opcode, &stack[depth])) {
			depth++;
		} else if (depth && opcode == DW_OP_deref && !stack[depth - 1].is_loaded) {
			stack[depth - 1].is_loaded = true;
		} else if (depth && opcode == DW_OP_plus_uconst) {
			add_term(&stack[depth - 1], constant(cursor_uleb128(&expression)));
		} else if (depth > 1 && apply_binary(opcode, &stack[depth - 2], stack[depth - 1])) {
			depth--;
		} else {
			return false;
		}
	}
	if (expression.failed || !depth)
		return false;
	*ret = stack[depth - 1];
	return ret->base != NO_REGISTER;
}

/* rsp + offset + ((rip & 15) >= threshold) * 8 */
static bool match_plt(struct cursor expression, struct unwind_rule *ret)
{
	static const uint8_t before[] = { DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	if (cursor_u8(&expression) != DW_OP_breg7)
		return false;
	*ret = cfi_register_cfa(X86_RSP, cursor_sleb128(&expression));
	const uint8_t *rest = cursor_take(&expression, sizeof(before) + 1 + sizeof(after));
	if (!rest || cursor_left(&expression) || ret->kind != RULE_OFFSET)
		return false;
	ret->kind = RULE_PLT;
	ret->operand = rest[sizeof(before)] - DW_OP_lit0;
	return ret->operand < 16 && !memcmp(rest, before, sizeof(before)) &&
	       !memcmp(rest + sizeof(before) + 1, after, sizeof(after));
}

struct unwind_rule cfi_register_cfa(uint64_t base, int64_t offset)
{
	if (base >= CFI_COLUMNS || offset != (int32_t)offset)
		return UNSUPPORTED;
	return (struct unwind_rule){ .kind = RULE_OFFSET,
				     .cfa_register = base,
				     .cfa_offset = (int32_t)offset };
}

static struct unwind_rule loaded_cfa(uint8_t base, int64_t before, int64_t after)
{
	if (before != (int16_t)before || after != (int16_t)after)
		return UNSUPPORTED;
	return (struct unwind_rule){ .kind = RULE_DEREF,
				     .cfa_register = base,
				     .deref = { (int16_t)before, (int16_t)after } };
}

struct unwind_rule cfi_expression_cfa(struct cursor expression, bool is_arm64)
{
	struct unwind_rule rule;
	struct term term;
	if (!is_arm64 && match_plt(expression, &rule))
		return rule;
	if (!evaluate(expression, &term) || (!term.is_loaded && term.index != NO_REGISTER))
		return UNSUPPORTED;
	if (!term.is_loaded)
		return cfi_register_cfa(term.base, (int64_t)term.offset);
	rule = loaded_cfa(term.base, (int64_t)term.offset, (int64_t)term.after);
	if (rule.kind == RULE_DEREF && term.index != NO_REGISTER) {
		rule.kind = RULE_DEREF_INDEXED;
		rule.operand = term.index;
	}
	return rule;
}

struct cfi_column cfi_expression_column(struct cursor expression, bool is_value)
{
	struct term term;
	if (!evaluate(expression, &term) || term.index != NO_REGISTER || term.after ||
	    (term.is_loaded && !is_value) || (int64_t)term.offset != (int32_t)term.offset)
		return (struct cfi_column){ .how = CFI_OPAQUE };
	return (struct cfi_column){
		.how = is_value && !term.is_loaded ? CFI_IS_REGISTER : CFI_AT_REGISTER,
		.base = term.base,
		.offset = (int32_t)term.offset,
	};
}

/* Restates a column that counts from the CFA, so that it does not depend on the CFA. */
static struct cfi_column without_cfa(struct cfi_column column, const struct unwind_rule *cfa)
{
	if (column.how != CFI_AT_CFA && column.how != CFI_IS_CFA)
		return column;
	if (cfa->kind != RULE_OFFSET ||
	    __builtin_add_overflow(column.offset, cfa->cfa_offset, &column.offset))
		return (struct cfi_column){ .how = CFI_OPAQUE };
	column.how = column.how == CFI_AT_CFA ? CFI_AT_REGISTER : CFI_IS_REGISTER;
	column.base = cfa->cfa_register;
	return column;
}

static int16_t encode_column(struct cfi_column column, const struct unwind_rule *rule,
			     const struct registers *registers)
{
	if (column.how == CFI_AT_CFA && column.offset != (int16_t)column.offset)
		column = without_cfa(column, rule);
	switch (column.how) {
	case CFI_SAME:
		return SAVED_UNCHANGED;
	case CFI_AT_CFA:
		return saved_value(SAVED_AT_CFA, column.offset);
	case CFI_AT_REGISTER:
		if (column.base == registers->slots[SAVED_FP])
			return saved_value(SAVED_AT_FP, column.offset);
		if (column.base == rule->cfa_register)
			return saved_value(SAVED_AT_CFA_REG, column.offset);
		return SAVED_LOST;
	case CFI_IS_REGISTER:
		if (column.offset || column.base >= registers->nr_general)
			return SAVED_LOST;
		return saved_value(SAVED_IN_REGISTER, 8L * column.base);
	default:
		return SAVED_LOST;
	}
}

/* The walker takes the CFA for the caller's stack pointer; longjmp and setcontext say otherwise. */
static struct unwind_rule cfa_from_stack_pointer(struct cfi_column sp,
						 const struct unwind_rule *cfa)
{
	sp = without_cfa(sp, cfa);
	if (sp.how == CFI_IS_REGISTER)
		return cfi_register_cfa(sp.base, sp.offset);
	return sp.how == CFI_AT_REGISTER ? loaded_cfa(sp.base, sp.offset, 0) : UNSUPPORTED;
}

struct unwind_rule cfi_rule(const struct cfi_state *state, uint64_t return_column, bool is_arm64)
{
	const struct registers *registers = registers_of(is_arm64);
	if (return_column >= CFI_COLUMNS)
		return UNSUPPORTED;
	struct cfi_column return_address = state->columns[return_column];
	if (return_address.how == CFI_UNDEFINED)
		return (struct unwind_rule){ .kind = RULE_ROOT };
	if (return_address.how == CFI_SAME && !(is_arm64 && return_column == ARM64_LR))
		return_address =
			(struct cfi_column){ .how = CFI_IS_REGISTER, .base = return_column };

	struct cfi_column sp = state->columns[registers->sp];
	/* glibc's lazy binding on arm64 leaves out of its frame the pair that the PLT pushed. */
	if (is_arm64 && sp.how == CFI_SAME && return_address.how == CFI_AT_CFA &&
	    return_address.offset == 8)
		sp = (struct cfi_column){ .how = CFI_IS_CFA, .offset = 16 };
	bool moves_cfa = sp.how != CFI_SAME && (sp.how != CFI_IS_CFA || sp.offset);
	struct unwind_rule rule = moves_cfa ? cfa_from_stack_pointer(sp, &state->cfa) : state->cfa;
	if (rule.kind == RULE_UNSUPPORTED || rule.cfa_register >= registers->nr_general ||
	    rule.operand >= registers->nr_general)
		return UNSUPPORTED;
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++) {
		struct cfi_column column = slot == SAVED_RETURN
						   ? return_address
						   : state->columns[registers->slots[slot]];
		if (moves_cfa)
			column = without_cfa(column, &state->cfa);
		rule.saved[slot] = encode_column(column, &rule, registers);
	}
	for (uint32_t others = registers->others; others; others &= others - 1)
		if (state->columns[__builtin_ctz(others)].how != CFI_SAME)
			rule.flags |= RULE_CLOBBERS_OTHERS;
	return rule.saved[SAVED_RETURN] == SAVED_LOST ? UNSUPPORTED : rule;
}
