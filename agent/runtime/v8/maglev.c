/*
 * Each call and each check has a deoptimisation point, which lists the frames at that place. An
 * inlined function's code is in one piece, so what lies between two of its points is its own.
 */
#include "runtime/v8/maglev.h"

#include "base/cleanup.h"

#define MAX_SAFEPOINTS_SIZE MIB
/* How far to look on each side for a check. */
#define REACH 512
#define CHECK_EXIT_SIZE 4

#define DEOPT_TRANSLATIONS 0
/* Counted from the inlined calls. */
#define DEOPT_POINTS 4
enum {
	POINT_BYTECODE,
	POINT_TRANSLATION,
	POINT_EXIT,
	POINT_SIZE
};

static int64_t point_field(const struct v8_heap *heap, const struct v8_optimized_code *code,
			   int64_t point, size_t field)
{
	size_t index = heap->build->deopt_inlinings + DEOPT_POINTS + point * POINT_SIZE + field;
	return (int64_t)(v8_heap_item(heap, code->deopt_data, index) >> 32);
}

/* The safepoints follow the instructions. */
static struct v8_bracket find_calls(const struct v8_heap *heap, uint64_t table, uint32_t offset)
{
	uint8_t header[V8_SAFEPOINTS_HEADER_SIZE];
	memory_read(heap->memory, table, header, sizeof(header));
	uint64_t size =
		MIN(v8_safepoints_size(cursor_over(header, sizeof(header))), MAX_SAFEPOINTS_SIZE);
	CLEANUP(memory_drop) void *bytes = must_calloc(1, size);
	memory_read(heap->memory, table, bytes, size);
	return v8_safepoints_around(cursor_over(bytes, size), offset);
}

/* Where a conditional jump at the start of @bytes leads, if that is at @offset; or -1. */
static int64_t jump_target(struct cursor bytes, int64_t offset)
{
#ifdef __aarch64__
	uint32_t word = cursor_u32(&bytes);
	bool is_jump = offset % 4 == 0 && (word & 0xff000010) == 0x54000000;
	return is_jump ? offset + 4LL * ((int32_t)(word << 8) >> 13) : -1;
#else
	bool is_jump = (cursor_u16(&bytes) & 0xf0ff) == 0x800f;
	int32_t distance = (int32_t)cursor_u32(&bytes);
	return is_jump && !bytes.failed ? offset + 6 + distance : -1;
#endif
}

/* A check is a jump to its point's exit. */
static void narrow_by_checks(const struct v8_heap *heap, const struct v8_optimized_code *code,
			     uint64_t start, struct v8_bracket *bracket)
{
	int64_t first_exit =
		v8_heap_integer(heap, code->deopt_data,
				v8_item_offset(heap->build->deopt_inlinings + V8_DEOPT_FIRST_EXIT));
	int64_t offset = code->offset, from = MAX(MAX(bracket->before, offset - REACH), 0);
	int64_t to = MIN(bracket->after < 0 ? first_exit : bracket->after, offset + REACH);
	uint8_t bytes[2 * REACH];
	if (to <= from || !memory_read(heap->memory, start + from, bytes, to - from))
		return;
	for (int64_t at = from; at < to; at++) {
		int64_t target = jump_target(cursor_over(bytes + (at - from), to - at), at);
		int64_t point = (target - first_exit) / CHECK_EXIT_SIZE;
		if (target < first_exit || point_field(heap, code, point, POINT_EXIT) != target)
			continue;
		if (at <= offset)
			bracket->point_before = point;
		if (at >= offset) {
			bracket->point_after = point;
			return;
		}
	}
}

size_t v8_maglev_frames(const struct v8_heap *heap, const struct v8_optimized_code *code,
			struct v8_virtual_frame out[MAX_INLINE_DEPTH])
{
	const struct v8_layout *layout = &heap->build->layout;
	uint64_t kind =
		v8_heap_field(heap, code->object, layout->at.code_flags) & V8_CODE_KIND_MASK;
	if (!heap->build->has_known_translations || kind != layout->baseline_kind + 1U)
		return 0;
	uint64_t start = v8_heap_field(heap, code->object, layout->at.code_start);
	uint32_t size = v8_heap_field(heap, code->object, layout->at.code_size);
	struct v8_bracket bracket = find_calls(heap, start + size, code->offset);
	narrow_by_checks(heap, code, start, &bracket);
	CLEANUP(buffer_drop) struct buffer table = { 0 };
	if (bracket.point_before < 0 || bracket.point_after < 0 ||
	    v8_heap_field(heap, code->object, layout->at.code_start) != start ||
	    !v8_heap_table(heap, code->deopt_data, v8_item_offset(DEOPT_TRANSLATIONS), &table))
		return 0;

	struct cursor translations = cursor_over(table.data, table.len);
	struct v8_virtual_frame after[MAX_INLINE_DEPTH];
	size_t nr_before = v8_translation_frames(
		translations, point_field(heap, code, bracket.point_before, POINT_TRANSLATION), out,
		MAX_INLINE_DEPTH);
	size_t nr_after = v8_translation_frames(
		translations, point_field(heap, code, bracket.point_after, POINT_TRANSLATION),
		after, MAX_INLINE_DEPTH);
	size_t count = 0;
	while (count < MIN(nr_before, nr_after) && out[count].function == after[count].function &&
	       (!count || out[count - 1].offset == after[count - 1].offset))
		count++;
	/* Going backwards, the two may be in different copies of a loop's body. */
	while (count > 1 && out[count - 1].offset > after[count - 1].offset)
		count--;
	return count;
}
