/* Gives libdw's answer and ours the same made-up registers and memory, and compares the values. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "binary/unwind/registers.h"
#include "check.h"
#include "unwind_check.h"

struct thread {
	uint64_t pc, cfa;
	bool is_arm64;
};

static uint64_t load(uint64_t address)
{
	return (address ^ address >> 31) * 0x9e3779b97f4a7c15;
}

static uint64_t value_of(const struct thread *thread, uint64_t reg)
{
	return !thread->is_arm64 && reg == X86_RIP ? thread->pc : load(reg + 1);
}

static bool binary_operation(uint8_t atom, uint64_t *left, uint64_t right)
{
	const struct {
		uint8_t atom;
		uint64_t result;
	} results[] = {
		{ DW_OP_plus, *left + right }, { DW_OP_minus, *left - right },
		{ DW_OP_mul, *left * right },  { DW_OP_and, *left & right },
		{ DW_OP_ge, *left >= right },  { DW_OP_shl, *left << right % 64 },
	};
	for (size_t i = 0; i < ARRAY_LEN(results); i++) {
		if (results[i].atom == atom) {
			*left = results[i].result;
			return true;
		}
	}
	return false;
}

static uint64_t evaluate(const struct thread *thread, const Dwarf_Op *ops, size_t count,
			 bool is_location)
{
	uint64_t stack[16] = { 0 }, *top = stack;
	assert_true(count < ARRAY_LEN(stack));
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			*++top = op->atom - DW_OP_lit0;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			*++top = value_of(thread, op->atom - DW_OP_breg0) + op->number;
		else if (op->atom == DW_OP_bregx)
			*++top = value_of(thread, op->number) + op->number2;
		else if (op->atom == DW_OP_regx)
			return value_of(thread, op->number);
		else if (op->atom == DW_OP_call_frame_cfa)
			*++top = thread->cfa;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_deref)
			*top = load(*top);
		else if (op->atom == DW_OP_stack_value)
			return *top;
		else if (top > stack && binary_operation(op->atom, top - 1, *top))
			top--;
		else
			fail_msg("operation %#x at %#lx", op->atom, thread->pc);
	}
	return is_location ? load(*top) : *top;
}

/* libdw's defaults call some callee-saved registers undefined; a register with no rule is kept. */
static uint64_t their_register(const struct thread *thread, Dwarf_Frame *frame, int reg)
{
	Dwarf_Op room[3], *ops = NULL;
	size_t count = 0;
	assert_int_equal(dwarf_frame_register(frame, reg, room, &ops, &count), 0);
	return count ? evaluate(thread, ops, count, true) : value_of(thread, reg);
}

static uint64_t our_cfa(const struct thread *thread, const struct unwind_rule *rule)
{
	uint64_t base = value_of(thread, rule->cfa_register);
	if (rule->kind == RULE_DEREF_INDEXED)
		base += 8 * value_of(thread, rule->operand);
	if (rule->kind == RULE_DEREF || rule->kind == RULE_DEREF_INDEXED)
		return load(base + rule->deref.before) + rule->deref.after;
	return base + rule->cfa_offset +
	       (rule->kind == RULE_PLT && thread->pc % 16 >= rule->operand ? 8 : 0);
}

static uint64_t our_register(const struct thread *thread, const struct unwind_rule *rule,
			     size_t slot)
{
	const struct registers *registers = registers_of(thread->is_arm64);
	int64_t distance = rule->saved[slot] & ~SAVED_HOW_MASK;
	switch (rule->saved[slot] & SAVED_HOW_MASK) {
	case SAVED_UNCHANGED:
		return value_of(thread, registers->slots[slot]);
	case SAVED_AT_CFA:
		return load(our_cfa(thread, rule) + distance);
	case SAVED_AT_CFA_REG:
		return load(value_of(thread, rule->cfa_register) + distance);
	case SAVED_AT_FP:
		return load(value_of(thread, registers->slots[SAVED_FP]) + distance);
	case SAVED_IN_REGISTER:
		return value_of(thread, distance / 8);
	default:
		return 0;
	}
}

static void compare_frame(struct thread *thread, Dwarf_Frame *frame, const struct unwind_rule *rule,
			  bool with_registers)
{
	const struct registers *registers = registers_of(thread->is_arm64);
	bool is_signal = false;
	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op room[3], *ops = NULL;
	size_t count = 0;
	assert_int_equal(dwarf_frame_register(frame, return_column, room, &ops, &count), 0);
	if (is_signal || rule->kind == RULE_ROOT) {
		assert_int_equal(rule->kind, is_signal ? RULE_SIGNAL : RULE_ROOT);
		return;
	}
	if (rule->kind == RULE_NONE || rule->kind == RULE_UNSUPPORTED ||
	    (with_registers && !count && ops))
		fail_msg("kind %d at %#lx", rule->kind, thread->pc);
	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	thread->cfa = evaluate(thread, ops, count, false);
	uint64_t sp = their_register(thread, frame, registers->sp);
	bool moves_sp = sp != thread->cfa && sp != value_of(thread, registers->sp);
	if (our_cfa(thread, rule) != (moves_sp ? sp : thread->cfa))
		fail_msg("the CFA differs at %#lx", thread->pc);
	/* At the end of a realigned frame we correct gcc's table. */
	assert_int_equal(dwarf_frame_register(frame, X86_RBP, room, &ops, &count), 0);
	if (count && ops[count - 1].atom == DW_OP_breg6 && rule->kind == RULE_OFFSET)
		return;
	for (size_t slot = 0; slot < NR_SAVED_SLOTS && with_registers; slot++) {
		int column = slot == SAVED_RETURN ? return_column : registers->slots[slot];
		if (our_register(thread, rule, slot) != their_register(thread, frame, column) &&
		    !(moves_sp && rule->saved[slot] == SAVED_LOST))
			fail_msg("register %d differs at %#lx", column, thread->pc);
	}
}

unsigned check_against_libdw(const struct sample_file *file, unsigned count, bool with_registers)
{
	GElf_Shdr text, unused;
	assert_non_null(image_section(&file->image, ".text", &text));
	Dwarf *dwarf = image_section(&file->image, ".debug_frame", &unused)
			       ? dwarf_begin_elf(file->image.elf, DWARF_C_READ, NULL)
			       : NULL;
	Dwarf_CFI *cfi = dwarf ? dwarf_getcfi(dwarf) : dwarf_getcfi_elf(file->image.elf);
	assert_non_null(cfi);
	unsigned answered = 0;
	for (uint64_t seed = 11; count; count--) {
		struct thread thread = { .pc = text.sh_addr + check_random(&seed) % text.sh_size,
					 .is_arm64 = file->image.header.e_machine == EM_AARCH64 };
		CLEANUP(memory_drop) Dwarf_Frame *frame = NULL;
		struct unwind_rule rule = rule_at_address(file, thread.pc);
		/* Go's own table is wrong for code that has moved to another stack. */
		bool is_away =
			!with_registers && (rule.kind != RULE_OFFSET ||
					    rule.cfa_register != registers_of(thread.is_arm64)->sp);
		if (is_away || dwarf_cfi_addrframe(cfi, thread.pc, &frame))
			continue;
		compare_frame(&thread, frame, &rule, with_registers);
		answered += rule.kind != RULE_ROOT;
	}
	if (dwarf)
		dwarf_end(dwarf);
	else
		dwarf_cfi_end(cfi);
	return answered;
}
