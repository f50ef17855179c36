#include "runtime/v8/frames.h"

#include "binary/library.h"
#include "runtime/v8/function.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

/* The functions at one place in optimised code, the innermost first. */
struct inlined_calls {
	size_t count;
	struct {
		uint64_t shared;
		int64_t character;
	} calls[MAX_INLINE_DEPTH];
};

static struct cursor over(const struct buffer *buffer)
{
	return cursor_over(buffer->data, buffer->len);
}

/* V8 leaves out a function's positions until it optimises it or puts it in a stack trace. */
static int64_t find_character(const struct v8_heap *heap, uint64_t shared, enum v8_tier tier,
			      int64_t offset)
{
	const struct v8_build *build = heap->build;
	if (tier == V8_FUNCTION || offset == V8_MAX_OFFSET)
		return V8_NOWHERE;
	uint64_t bytecode = v8_heap_field(heap, shared, V8_SHARED_DATA), code = 0;
	if (v8_heap_type(heap, bytecode) == build->code_type) {
		code = bytecode;
		bytecode = v8_heap_field(heap, code, build->layout.at.code_data);
	}
	if (v8_heap_type(heap, bytecode) != build->bytecode_type)
		bytecode = v8_heap_field(heap, bytecode, V8_WRAPPED);
	CLEANUP(buffer_drop) struct buffer positions = { 0 }, table = { 0 }, bytes = { 0 };
	if (v8_heap_type(heap, bytecode) != build->bytecode_type ||
	    !v8_heap_table(heap, bytecode, build->bytecode_positions, &positions))
		return V8_NOWHERE;
	if (tier == V8_BASELINE) {
		if (!v8_heap_table(heap, code, build->code_positions, &table) ||
		    !v8_heap_bytes(heap, bytecode, &bytes))
			return V8_NOWHERE;
		offset = v8_baseline_to_bytecode(build, over(&table), over(&bytes), offset);
	}
	return offset < 0 ? V8_NOWHERE : v8_position_at(over(&positions), offset).character;
}

bool v8_describe_unoptimized(const struct v8_heap *heap, struct v8_lines *lines, uint64_t shared,
			     struct frame frame, struct buffer *out)
{
	if (!v8_function_is(heap, shared, frame.detail))
		return false;
	int64_t character = find_character(heap, shared, frame.code & V8_TIER_MASK, frame.extra);
	return v8_function_describe(heap, lines, shared, character, out) &&
	       v8_function_is(heap, shared, frame.detail);
}

/* The deoptimisation data, if @code is still the result of compilation @number. */
static uint64_t find_deopt_data(const struct v8_heap *heap, uint64_t code, uint32_t number)
{
	const struct v8_layout *layout = &heap->build->layout;
	if (v8_heap_type(heap, code) != heap->build->code_type ||
	    (v8_heap_field(heap, code, layout->at.code_flags) & V8_CODE_KIND_MASK) <=
		    layout->baseline_kind)
		return 0;
	uint64_t data = v8_heap_field(heap, code, layout->at.code_data);
	return v8_heap_integer(heap, data, layout->at.deopt_number) == number ? data : 0;
}

static void add_call(struct inlined_calls *calls, uint64_t shared, int64_t character)
{
	calls->calls[calls->count].shared = shared;
	calls->calls[calls->count++].character = character;
}

static uint64_t find_literal(const struct v8_heap *heap, const struct v8_optimized_code *code,
			     int32_t index)
{
	return v8_heap_item(heap, v8_heap_item(heap, code->deopt_data, heap->build->deopt_literals),
			    index);
}

static bool follow_positions(const struct v8_heap *heap, const struct v8_optimized_code *code,
			     struct cursor positions, struct inlined_calls *ret)
{
	size_t inlinings_index = heap->build->deopt_inlinings;
	/* Code that has been given up returns to exits at its end, which have no positions. */
	int64_t first_exit = v8_heap_integer(heap, code->deopt_data,
					     v8_item_offset(inlinings_index + V8_DEOPT_FIRST_EXIT));
	struct v8_position position = { V8_NOWHERE, V8_NOWHERE };
	if (first_exit <= 0 || code->offset + 1 < first_exit)
		position = v8_position_at(positions, code->offset);
	CLEANUP(buffer_drop) struct buffer inlinings = { 0 };
	if (position.inlining != V8_NOWHERE &&
	    !v8_heap_table(heap, code->deopt_data, v8_item_offset(inlinings_index), &inlinings))
		return false;
	while (position.inlining != V8_NOWHERE) {
		struct v8_inlining inlining;
		if (ret->count == MAX_INLINE_DEPTH - 1 ||
		    !v8_inlining_at(over(&inlinings), position.inlining, &inlining))
			return false;
		add_call(ret,
			 inlining.function == V8_NOWHERE
				 ? code->outermost
				 : find_literal(heap, code, inlining.function),
			 position.character);
		position = inlining.call;
	}
	add_call(ret, code->outermost, position.character);
	return true;
}

static bool follow_translations(const struct v8_heap *heap, const struct v8_optimized_code *code,
				struct inlined_calls *ret)
{
	struct v8_virtual_frame frames[MAX_INLINE_DEPTH];
	size_t count = v8_maglev_frames(heap, code, frames);
	if (!count || find_literal(heap, code, frames[0].function) != code->outermost)
		return false;
	while (count--) {
		uint64_t shared = find_literal(heap, code, frames[count].function);
		add_call(ret, shared,
			 find_character(heap, shared, V8_INTERPRETED, frames[count].offset));
	}
	return true;
}

bool v8_describe_optimized(const struct v8_heap *heap, struct v8_lines *lines, uint64_t object,
			   struct frame frame, struct buffer *out)
{
	const struct v8_build *build = heap->build;
	struct v8_optimized_code code = { object, find_deopt_data(heap, object, frame.detail),
					  .offset = frame.extra };
	CLEANUP(buffer_drop) struct buffer positions = { 0 };
	if (!code.deopt_data || !v8_heap_table(heap, object, build->code_positions, &positions))
		return false;
	code.outermost = v8_heap_field(heap, code.deopt_data, build->layout.at.deopt_shared);
	if (build->layout.wraps_shared)
		code.outermost = v8_heap_field(heap, code.outermost, V8_WRAPPED);

	struct inlined_calls calls = { 0 };
	if (!(!positions.len && follow_translations(heap, &code, &calls)) &&
	    !follow_positions(heap, &code, over(&positions), &calls))
		return false;
	for (size_t i = 0; i < calls.count; i++)
		if (!v8_function_describe(heap, lines, calls.calls[i].shared,
					  calls.calls[i].character, out))
			return false;
	return find_deopt_data(heap, object, frame.detail) == code.deopt_data;
}
