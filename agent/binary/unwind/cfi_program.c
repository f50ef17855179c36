#include <dwarf.h>

#include "binary/unwind/cfi.h"
#include "binary/unwind/instruction.h"

#define MAX_TRAMPOLINE_SIZE 16
#define MAX_REMEMBERED 8
#define MAX_EPILOGUE 64
#define OPERAND_MASK 0x3f
#define ARM64_BTI_C 0xd503245f
#define ARM64_NOP 0xd503201f

struct machine {
	struct builder *builder;
	const struct cfi_common *common;
	struct cursor program;
	struct layer *layer; /* NULL for a CIE's instructions. */
	uint32_t start, emitted, at, end;
	struct cfi_state state;
	struct cfi_state *remembered;
	unsigned nr_remembered;
};

static void emit_up_to(struct machine *machine, uint32_t end, struct unwind_rule rule)
{
	if (machine->layer)
		layer_append(machine->builder, machine->layer, machine->emitted, end, &rule);
	machine->emitted = machine->at = end;
}

static struct unwind_rule current_rule(const struct machine *machine)
{
	return cfi_rule(&machine->state, machine->common->return_column,
			machine->builder->is_arm64);
}

static bool counts_from_fp(const struct cfi_column *column)
{
	return column->how == CFI_AT_REGISTER && column->base == X86_RBP;
}

/* gcc never says where the epilogue of a realigned frame pops rbp, from which its saves count. */
static void find_unstated_pop(struct machine *machine, uint32_t end)
{
	struct cursor code = cursor_over(machine->builder->image.bytes, end);
	for (cursor_seek(&code, machine->at); cursor_left(&code);) {
		struct instruction instruction = decode_x86(code);
		cursor_take(&code, instruction.size);
		if (!sets_register(&instruction, X86_RBP) || !sets_register(&instruction, X86_RSP))
			continue;
		emit_up_to(machine, code.at, current_rule(machine));
		for (size_t i = 0; i < CFI_COLUMNS; i++)
			if (counts_from_fp(&machine->state.columns[i]))
				machine->state.columns[i].how = CFI_SAME;
		return;
	}
}

/* It changes nothing, so the rule after it holds for it. glibc's lazy binding states only that. */
static bool is_landing_pad(const struct machine *machine, uint32_t end)
{
	if (!machine->builder->is_arm64 || end != machine->start + 4 || end == machine->end)
		return false;
	struct cursor code = cursor_over(machine->builder->image.bytes, end);
	cursor_seek(&code, machine->start);
	uint32_t instruction = cursor_u32(&code);
	return instruction == ARM64_BTI_C || instruction == ARM64_NOP;
}

static void advance(struct machine *machine, uint64_t steps)
{
	uint64_t distance = 0;
	if (machine->program.failed)
		return;
	if (__builtin_mul_overflow(steps, machine->common->code_factor, &distance) ||
	    distance > machine->end - machine->at)
		distance = machine->end - machine->at;
	uint32_t end = machine->at + distance;
	if (!machine->builder->is_arm64 && machine->state.cfa.kind == RULE_OFFSET &&
	    distance <= MAX_EPILOGUE && counts_from_fp(&machine->state.columns[X86_RBP]))
		find_unstated_pop(machine, end);
	if (is_landing_pad(machine, end))
		machine->at = end;
	else
		emit_up_to(machine, end, current_rule(machine));
}

static int64_t scaled(const struct machine *machine, uint64_t value)
{
	return (int64_t)(value * (uint64_t)machine->common->data_factor);
}

static struct cursor read_block(struct cursor *program)
{
	return cursor_slice(program, cursor_uleb128(program));
}

static struct cfi_column from_cfa(enum cfi_how how, int64_t offset)
{
	if (offset != (int32_t)offset)
		return (struct cfi_column){ .how = CFI_OPAQUE };
	return (struct cfi_column){ .how = how, .offset = (int32_t)offset };
}

/* Reads the operands that follow the register's number. */
static struct cfi_column read_column(struct machine *machine, uint8_t opcode, uint64_t number)
{
	struct cursor *program = &machine->program;
	switch (opcode) {
	case DW_CFA_offset_extended:
		return from_cfa(CFI_AT_CFA, scaled(machine, cursor_uleb128(program)));
	case DW_CFA_offset_extended_sf:
		return from_cfa(CFI_AT_CFA, scaled(machine, cursor_sleb128(program)));
	case DW_CFA_GNU_negative_offset_extended:
		return from_cfa(CFI_AT_CFA, scaled(machine, -cursor_uleb128(program)));
	case DW_CFA_val_offset:
		return from_cfa(CFI_IS_CFA, scaled(machine, cursor_uleb128(program)));
	case DW_CFA_val_offset_sf:
		return from_cfa(CFI_IS_CFA, scaled(machine, cursor_sleb128(program)));
	case DW_CFA_restore_extended:
		return machine->common->initial.columns[number % CFI_COLUMNS];
	case DW_CFA_undefined:
		return (struct cfi_column){ .how = CFI_UNDEFINED };
	case DW_CFA_same_value:
		return (struct cfi_column){ .how = CFI_SAME };
	case DW_CFA_register: {
		uint64_t base = cursor_uleb128(program);
		return (struct cfi_column){ .how = base < CFI_COLUMNS ? CFI_IS_REGISTER
								      : CFI_OPAQUE,
					    .base = base };
	}
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		return cfi_expression_column(read_block(program), opcode == DW_CFA_val_expression);
	default:
		cursor_fail(program);
		return (struct cfi_column){ .how = CFI_OPAQUE };
	}
}

static void set_column(struct machine *machine, uint8_t opcode, uint64_t number)
{
	struct cfi_column column = read_column(machine, opcode, number);
	if (number < CFI_COLUMNS)
		machine->state.columns[number] = column;
}

static void set_cfa(struct machine *machine, uint8_t opcode)
{
	struct cursor *program = &machine->program;
	struct unwind_rule *cfa = &machine->state.cfa;
	/*
	 * Hand-written code leaves an expression by naming a register alone. The offset from before
	 * the expression then holds again, as it does for the compilers' own unwinders.
	 */
	struct cfi_column *plain = &machine->state.plain_cfa;
	bool sets_base = opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf;
	uint64_t base = sets_base ? cursor_uleb128(program) : plain->base;
	int64_t offset = plain->offset;
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		offset = (int64_t)cursor_uleb128(program);
	else if (opcode != DW_CFA_def_cfa_register)
		offset = scaled(machine, cursor_sleb128(program));
	*plain = (struct cfi_column){ .base = MIN(base, UINT8_MAX), .offset = (int32_t)offset };
	if (sets_base || cfa->kind == RULE_OFFSET)
		*cfa = cfi_register_cfa(base, offset);
}

static void run_extended(struct machine *machine, uint8_t opcode)
{
	struct cursor *program = &machine->program;
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state:	 /* The walker strips every return address. */
	case DW_CFA_AARCH64_negate_ra_state - 1: /* The same, with the pc as a second modifier. */
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(program);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, cursor_uint(program, 1U << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_remember_state:
		if (machine->nr_remembered < MAX_REMEMBERED)
			machine->remembered[machine->nr_remembered++] = machine->state;
		else
			cursor_fail(program);
		break;
	case DW_CFA_restore_state:
		if (machine->nr_remembered)
			machine->state = machine->remembered[--machine->nr_remembered];
		else
			cursor_fail(program);
		break;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(machine, opcode);
		break;
	case DW_CFA_def_cfa_expression:
		machine->state.cfa =
			cfi_expression_cfa(read_block(program), machine->builder->is_arm64);
		break;
	default:
		set_column(machine, opcode, cursor_uleb128(program));
	}
}

static bool run(struct machine *machine)
{
	struct cfi_state remembered[MAX_REMEMBERED];
	machine->remembered = remembered;
	while (cursor_left(&machine->program)) {
		uint8_t opcode = cursor_u8(&machine->program);
		switch (opcode & ~OPERAND_MASK) {
		case DW_CFA_advance_loc:
			advance(machine, opcode & OPERAND_MASK);
			break;
		case DW_CFA_offset:
			set_column(machine, DW_CFA_offset_extended, opcode & OPERAND_MASK);
			break;
		case DW_CFA_restore:
			set_column(machine, DW_CFA_restore_extended, opcode & OPERAND_MASK);
			break;
		default:
			run_extended(machine, opcode);
		}
	}
	machine->remembered = NULL;
	return !machine->program.failed;
}

bool cfi_run_initial(struct builder *builder, struct cfi_common *common, struct cursor program)
{
	struct machine machine = { .builder = builder, .common = common, .program = program };
	machine.state.cfa.kind = RULE_UNSUPPORTED;
	bool is_sound = run(&machine);
	common->initial = machine.state;
	return is_sound;
}

bool cfi_run_function(struct builder *builder, const struct cfi_common *common,
		      struct cursor program, struct function_extent code, struct layer *layer)
{
	struct machine machine = {
		.builder = builder,
		.common = common,
		.program = program,
		.layer = layer,
		.start = code.offset,
		.emitted = code.offset,
		.at = code.offset,
		.end = code.offset + code.size,
		.state = common->initial,
	};
	/* Other code has this mark too, such as OCaml's calls of C; a trampoline is two
	 * instructions. */
	if (common->is_signal_frame && code.size <= MAX_TRAMPOLINE_SIZE) {
		vec_push(&builder->possible_trampolines, code.offset);
		emit_up_to(&machine, machine.end, (struct unwind_rule){ .kind = RULE_SIGNAL });
		return true;
	}
	if (!run(&machine)) {
		emit_up_to(&machine, machine.end, (struct unwind_rule){ .kind = RULE_UNSUPPORTED });
		return false;
	}
	advance(&machine, UINT64_MAX);
	return true;
}
