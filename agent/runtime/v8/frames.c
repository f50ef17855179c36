#include "runtime/v8/frames.h"

#include "binary/library.h"
#include "runtime/v8/function.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translations.h"

#define MAX_SAFEPOINTS_SIZE MIB
/* In deoptimisation data; all but the first are counted from the inlined calls. */
#define DEOPT_TRANSLATIONS 0
#define DEOPT_FIRST_EXIT 1
#define DEOPT_POINTS 4
#define DEOPT_POINT_SIZE 3
#define DEOPT_POINT_TRANSLATION 1

/* The functions at one place in optimised code, the innermost first. */
struct inlined_calls {
	size_t count;
	struct {
		uint64_t shared;
		int64_t character;
	} calls[MAX_INLINE_DEPTH];
};

struct optimized_code {
	uint64_t object, deopt_data, outermost;
	uint32_t offset;
};

static struct cursor over(const struct buffer *buffer)
{
	return cursor_over(buffer->data, buffer->len);
}

static size_t item_offset(size_t index)
{
	return V8_ARRAY_ITEMS + 8 * index;
}

/* The array at a field of @owner, which must not have moved by the time it has been read. */
static bool read_table(const struct v8_heap *heap, uint64_t owner, size_t offset,
		       struct buffer *out)
{
	uint64_t table = v8_heap_field(heap, owner, offset);
	return v8_heap_bytes(heap, table, out) && v8_heap_field(heap, owner, offset) == table;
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
	    !read_table(heap, bytecode, build->bytecode_positions, &positions))
		return V8_NOWHERE;
	if (tier == V8_BASELINE) {
		if (!read_table(heap, code, build->code_positions, &table) ||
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

static uint64_t find_literal(const struct v8_heap *heap, const struct optimized_code *code,
			     int32_t index)
{
	return v8_heap_item(heap, v8_heap_item(heap, code->deopt_data, heap->build->deopt_literals),
			    index);
}

static bool follow_positions(const struct v8_heap *heap, const struct optimized_code *code,
			     struct cursor positions, struct inlined_calls *ret)
{
	size_t inlinings_index = heap->build->deopt_inlinings;
	/* Code that has been given up returns to exits at its end, which have no positions. */
	int64_t first_exit = v8_heap_integer(heap, code->deopt_data,
					     item_offset(inlinings_index + DEOPT_FIRST_EXIT));
	struct v8_position position = { V8_NOWHERE, V8_NOWHERE };
	if (first_exit <= 0 || code->offset + 1 < first_exit)
		position = v8_position_at(positions, code->offset);
	CLEANUP(buffer_drop) struct buffer inlinings = { 0 };
	if (position.inlining != V8_NOWHERE &&
	    !read_table(heap, code->deopt_data, item_offset(inlinings_index), &inlinings))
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

/* The safepoints follow the instructions. */
static int64_t find_deopt_point(const struct v8_heap *heap, const struct optimized_code *code)
{
	const struct v8_offsets *at = &heap->build->layout.at;
	uint64_t start = v8_heap_field(heap, code->object, at->code_start);
	uint64_t table = start + (uint32_t)v8_heap_field(heap, code->object, at->code_size);
	uint8_t header[V8_SAFEPOINTS_HEADER_SIZE];
	memory_read(heap->memory, table, header, sizeof(header));
	uint64_t size =
		MIN(v8_safepoints_size(cursor_over(header, sizeof(header))), MAX_SAFEPOINTS_SIZE);
	CLEANUP(memory_drop) void *bytes = must_calloc(1, size);
	if (!memory_read(heap->memory, table, bytes, size) ||
	    v8_heap_field(heap, code->object, at->code_start) != start)
		return -1;
	return v8_safepoints_find(cursor_over(bytes, size), code->offset + 1);
}

/* This knows only of calls, so any other place counts as the outermost function's. */
static bool follow_translation(const struct v8_heap *heap, const struct optimized_code *code,
			       struct inlined_calls *ret)
{
	const struct v8_build *build = heap->build;
	uint64_t flags = v8_heap_field(heap, code->object, build->layout.at.code_flags);
	bool is_maglev = (flags & V8_CODE_KIND_MASK) == build->layout.baseline_kind + 1U;
	int64_t point =
		is_maglev && build->has_known_translations ? find_deopt_point(heap, code) : -1;
	CLEANUP(buffer_drop) struct buffer translations = { 0 };
	if (point < 0 ||
	    !read_table(heap, code->deopt_data, item_offset(DEOPT_TRANSLATIONS), &translations))
		return false;
	uint64_t start = v8_heap_item(heap, code->deopt_data,
				      build->deopt_inlinings + DEOPT_POINTS +
					      point * DEOPT_POINT_SIZE + DEOPT_POINT_TRANSLATION);
	struct v8_virtual_frame frames[MAX_INLINE_DEPTH];
	size_t count =
		v8_translation_frames(over(&translations), start >> 32, frames, ARRAY_LEN(frames));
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
	struct optimized_code code = { object, find_deopt_data(heap, object, frame.detail),
				       .offset = frame.extra };
	CLEANUP(buffer_drop) struct buffer positions = { 0 };
	if (!code.deopt_data || !read_table(heap, object, build->code_positions, &positions))
		return false;
	code.outermost = v8_heap_field(heap, code.deopt_data, build->layout.at.deopt_shared);
	if (build->layout.wraps_shared)
		code.outermost = v8_heap_field(heap, code.outermost, V8_WRAPPED);

	struct inlined_calls calls = { 0 };
	if (!(!positions.len && follow_translation(heap, &code, &calls)) &&
	    !follow_positions(heap, &code, over(&positions), &calls))
		return false;
	for (size_t i = 0; i < calls.count; i++)
		if (!v8_function_describe(heap, lines, calls.calls[i].shared,
					  calls.calls[i].character, out))
			return false;
	return find_deopt_data(heap, object, frame.detail) == code.deopt_data;
}
