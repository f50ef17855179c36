#include "binary/unwind/go_rules.h"

#include "base/text.h"
#include "binary/go/pclntab.h"
#include "binary/unwind/frame_state.h"

/* Where an arm64 function keeps its return address when it calls morestack. */
#define CALLER_LINK_REGISTER 3

/* Functions that the frame size alone does not explain. */
static const struct special_function {
	const char *name;
	enum rule_kind kind;
	bool only_after_switch; /* The kind holds only while it is on another stack. */
} special_functions[] = {
	{ "runtime.goexit", RULE_ROOT },
	{ "runtime.mstart", RULE_ROOT },
	{ "runtime.rt0_go", RULE_ROOT },
	{ "runtime.mcall", RULE_ROOT, true },
	{ "runtime.clone", RULE_ROOT, true },
	{ "gogo", RULE_ROOT, true },
	{ "runtime.systemstack", RULE_GO_SYSTEMSTACK, true },
	{ "runtime.asmcgocall", RULE_GO_ASMCGOCALL, true },
	{ "runtime.morestack", RULE_GO_MORESTACK, true },
	{ "runtime.morestack_noctxt", RULE_GO_MORESTACK, true },
	{ "runtime.cgocallback", RULE_GO_CALLBACK },
	{ "runtime.asyncPreempt", RULE_GO_INJECTED },
	{ "runtime.sigpanic", RULE_GO_INJECTED },
};

struct go_frame {
	struct builder *builder;
	struct layer *layer;
	const struct go_function *function;
	uint32_t offset; /* Of the function, in the file. */
	struct special_function special;
	struct go_values sizes;
	/* Assembly saves what it likes, where it likes. These follow its first straight run. */
	struct frame_state prologue;
	bool is_past_prologue;
	int32_t saved[NR_SAVED_SLOTS];
};

static struct special_function find_special(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(special_functions); i++)
		if (!strcmp(name, special_functions[i].name))
			return special_functions[i];
	return (struct special_function){ .kind = RULE_OFFSET };
}

static struct instruction decode_at(const struct go_frame *frame, uint64_t address)
{
	return decode(image_at(&frame->builder->image, address), frame->builder->is_arm64);
}

static void note_saves(struct go_frame *frame, const struct instruction *instruction)
{
	frame->is_past_prologue |= instruction->flow == FLOW_CALL || !falls_through(instruction);
	if (frame->is_past_prologue)
		return;
	frame_apply(&frame->prologue, instruction, frame->builder->is_arm64);
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++)
		if (!is_place(frame->saved[slot]) && is_place(frame->prologue.saved[slot]))
			frame->saved[slot] = frame->prologue.saved[slot];
}

static int32_t saved_place(const struct go_frame *frame, enum saved_slot slot)
{
	bool is_arm64 = frame->builder->is_arm64;
	int32_t size = frame->sizes.value;
	if (!size)
		return frame_at_entry(is_arm64).saved[slot];
	if (frame->function->flags & GO_FLAG_ASSEMBLY &&
	    (is_place(frame->saved[slot]) || !frame->is_past_prologue || !is_arm64))
		return frame->saved[slot];
	if (slot == SAVED_RETURN)
		return is_arm64 ? -size : -8;
	return slot != SAVED_FP ? PLACE_UNCHANGED : is_arm64 ? -size - 8 : -16;
}

static struct unwind_rule rule_from(const struct go_frame *frame, enum rule_kind kind, uint8_t reg,
				    int32_t offset)
{
	struct unwind_rule rule = { .kind = kind,
				    .cfa_register = reg,
				    .cfa_offset = offset,
				    .flags = RULE_CLOBBERS_OTHERS };
	for (size_t slot = 0; slot < NR_SAVED_SLOTS; slot++)
		if (is_place(saved_place(frame, slot)))
			rule.saved[slot] = saved_at(saved_place(frame, slot), &rule);
	/* Go has no callee-saved registers, though it keeps its goroutine in one. */
	rule.saved[SAVED_BASE] = rule.saved[SAVED_BASE] ?: SAVED_LOST;
	return rule;
}

static struct unwind_rule rule_by_size(const struct go_frame *frame, enum rule_kind kind)
{
	bool is_arm64 = frame->builder->is_arm64;
	int32_t size = frame->sizes.value;
	if (kind == RULE_ROOT || size < 0 || size > INT32_MAX / 2)
		return (struct unwind_rule){ .kind = kind == RULE_ROOT ? kind : RULE_UNSUPPORTED };
	return rule_from(frame, kind, registers_of(is_arm64)->sp, size + (is_arm64 ? 0 : 8));
}

static struct unwind_rule rule_by_frame_pointer(const struct go_frame *frame)
{
	if (rule_by_size(frame, RULE_OFFSET).kind != RULE_OFFSET ||
	    !is_place(saved_place(frame, SAVED_FP)))
		return (struct unwind_rule){ .kind = RULE_UNSUPPORTED };
	return rule_from(frame, RULE_OFFSET,
			 registers_of(frame->builder->is_arm64)->slots[SAVED_FP],
			 -saved_place(frame, SAVED_FP));
}

static void emit(const struct go_frame *frame, uint64_t start, uint64_t end,
		 struct unwind_rule rule)
{
	uint64_t shift = frame->offset - frame->function->start;
	layer_append(frame->builder, frame->layer, start + shift, end + shift, &rule);
}

/* Where a function that sets the stack pointer itself stands, reading it from top to bottom. */
struct stack_switch {
	bool is_away, has_ever_left, has_lost_fp;
	bool has_returned;
};

/* Whether the stack pointer is not set again before the function returns. */
static bool is_last_switch(const struct go_frame *frame, uint64_t address)
{
	uint8_t sp = registers_of(frame->builder->is_arm64)->sp;
	while (address < frame->sizes.end) {
		struct instruction instruction = decode_at(frame, address);
		address += instruction.size;
		if (instruction.flow == FLOW_CALL || instruction.flow == FLOW_SYSCALL)
			return false;
		if (sets_register(&instruction, sp))
			return address >= frame->sizes.end;
		if (!falls_through(&instruction))
			return instruction.flow == FLOW_RETURN;
	}
	return true;
}

static void note_instruction(const struct go_frame *frame, const struct instruction *instruction,
			     uint64_t next, struct stack_switch *state)
{
	const struct registers *registers = registers_of(frame->builder->is_arm64);
	const struct effect *first = instruction->effects;
	/* Moving the stack pointer onto itself only tells Go's own unwinder to stop. */
	if (instruction->nr_effects == 1 && first->kind == EFFECT_SET &&
	    first->reg == first->base && !first->amount)
		return;
	if (instruction->flow == FLOW_RETURN)
		state->has_returned = true;
	/* The frame size changes only at a write that the assembler understood. */
	if (next < frame->sizes.end && sets_register(instruction, registers->sp)) {
		state->is_away = !state->is_away || !is_last_switch(frame, next);
		state->has_ever_left = true;
	} else if (state->has_ever_left && sets_register(instruction, registers->slots[SAVED_FP])) {
		state->has_lost_fp |= state->is_away;
	} else if (!falls_through(instruction)) {
		/* What follows is reached from further up: in most, from after the switch. */
		state->is_away = state->has_ever_left && !frame->special.only_after_switch;
	}
}

static struct unwind_rule rule_while_away(const struct go_frame *frame,
					  const struct stack_switch *state)
{
	/* Its second half serves callers that are on the thread's stack already. */
	if (frame->special.kind == RULE_GO_ASMCGOCALL && state->has_returned) {
		struct unwind_rule rule = rule_by_frame_pointer(frame);
		if (frame->builder->is_arm64 || frame->sizes.value)
			return rule;
		rule = rule_by_size(frame, RULE_DEREF);
		rule.deref.before = 0;
		rule.deref.after = 8;
		return rule;
	}
	if (frame->special.only_after_switch)
		return rule_by_size(frame, frame->special.kind);
	return state->has_lost_fp ? (struct unwind_rule){ .kind = RULE_UNSUPPORTED }
				  : rule_by_frame_pointer(frame);
}

static struct unwind_rule rule_at_home(const struct go_frame *frame)
{
	if (!frame->special.only_after_switch)
		return rule_by_size(frame, frame->special.kind);
	if (frame->special.kind == RULE_GO_MORESTACK && frame->builder->is_arm64)
		return (struct unwind_rule){ .kind = RULE_GO_MORESTACK,
					     .operand = CALLER_LINK_REGISTER };
	return rule_by_size(frame, RULE_OFFSET);
}

static void emit_by_instruction(struct go_frame *frame, struct stack_switch *state)
{
	bool switches =
		frame->special.only_after_switch ||
		(frame->function->flags & GO_FLAG_WRITES_SP && frame->special.kind == RULE_OFFSET);
	for (uint64_t at = frame->sizes.start, next = 0; at < frame->sizes.end; at = next) {
		struct instruction instruction = decode_at(frame, at);
		next = MIN(at + instruction.size, frame->sizes.end);
		/* With no frame, a call costs the link register: it has been saved in the
		 * goroutine. */
		if (frame->builder->is_arm64 && frame->special.only_after_switch &&
		    !frame->sizes.value && instruction.flow == FLOW_CALL)
			state->is_away = true;
		emit(frame, at, next,
		     state->is_away ? rule_while_away(frame, state) : rule_at_home(frame));
		note_saves(frame, &instruction);
		if (switches)
			note_instruction(frame, &instruction, next, state);
	}
}

static void read_function(struct go_frame *frame)
{
	const struct go_function *function = frame->function;
	frame->special = find_special(function->name);
	frame->prologue = frame_at_entry(frame->builder->is_arm64);
	memcpy(frame->saved, frame->prologue.saved, sizeof(frame->saved));
	struct stack_switch state = { 0 };
	while (go_values_next(&frame->sizes)) {
		if (function->flags & GO_FLAG_ASSEMBLY)
			emit_by_instruction(frame, &state);
		else
			emit(frame, frame->sizes.start, frame->sizes.end,
			     rule_by_size(frame, frame->special.kind));
	}
	uint32_t size = frame->sizes.end - function->start;
	if (size)
		vec_push(&frame->builder->table->functions,
			 (struct function_extent){ frame->offset, size });
	/* Covering the padding spares a search of it for code. */
	if (size && function->end - frame->sizes.end < 64)
		emit(frame, frame->sizes.end, function->end,
		     layer_find(frame->builder, frame->layer, frame->offset + size - 1));
}

bool go_rules_read(struct builder *builder, struct layer *layer)
{
	struct pclntab table;
	if (!pclntab_open(builder->image.elf, &table))
		return false;
	uint32_t done = 0;
	for (uint32_t i = 0; i < table.nr_functions; i++) {
		struct go_function function;
		struct go_frame frame = { .builder = builder,
					  .layer = layer,
					  .function = &function };
		if (!pclntab_function(&table, i, &function) ||
		    !image_code_offset(&builder->image, function.start,
				       function.end - function.start, &frame.offset) ||
		    frame.offset < done) {
			builder_note_problem(builder, "a damaged Go function record");
			continue;
		}
		done = frame.offset + (function.end - function.start);
		frame.sizes = pclntab_values(&table, &function, function.sp_table);
		read_function(&frame);
		/* A callback from C makes it the caller, by its very first address before Go 1.21.
		 */
		if (!strcmp(function.name, "runtime.systemstack_switch"))
			vec_push(&builder->entered_by_return, frame.offset);
		if (text_starts_with(function.name, "runtime.sigreturn"))
			vec_push(&builder->possible_trampolines, frame.offset);
	}
	return true;
}
