/* V8's tables, and a heap of any bytes at all. Each 2 bytes make a word, so that pointers hit. */
#include <string.h>

#include "bpf/records.h"
#include "bpf/unwind/arch.h"
#include "damage.h"
#include "fuzz.h"
#include "runtime/v8/collections.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translations.h"

#define MAX_WORDS 1024
#define ISOLATE 0x10000
#define HEAP (ISOLATE + 32 * KIB)
#define STACK_POINTER 0x800000

/* Small types are easier to hit upon; those below 128 are also strings. */
static const struct v8_build build = {
	.layout = { .at = { .shared_script = 24,
			    .shared_number = 32,
			    .bytecode_bytes = 32,
			    .code_start = 40,
			    .code_size = 48,
			    .code_flags = 32,
			    .code_data = 8,
			    .deopt_number = 24,
			    .deopt_shared = 32 } },
	.shared_type = 129,
	.scope_type = 130,
	.script_type = 131,
	.debug_info_type = 132,
	.code_type = 133,
	.bytecode_type = 134,
	.bytes_type = 135,
	.trusted_bytes_type = 136,
	.oddball_type = 137,
	.shared_name = 16,
	.code_positions = 16,
	.bytecode_positions = 16,
	.deopt_literals = 3,
	.deopt_inlinings = 4,
	.has_known_translations = true,
	.bytecode_sizes = { { [4] = 1, 2, 3 }, { [4] = 1, 3, 5 }, { [4] = 1, 5, 9 } },
};

static void read_tables(struct cursor bytes, uint32_t offset)
{
	struct v8_inlining inlining;
	struct v8_virtual_frame frames[4];
	v8_inlining_at(bytes, v8_position_at(bytes, offset).inlining, &inlining);
	require(v8_baseline_to_bytecode(&build, bytes, bytes, offset) < (int64_t)bytes.len);
	require(v8_translation_frames(bytes, offset, frames, ARRAY_LEN(frames)) <=
		ARRAY_LEN(frames));
	require(v8_safepoints_size(bytes) >= V8_SAFEPOINTS_HEADER_SIZE);
	require(v8_safepoints_around(bytes, offset).before <= offset);
}

/* A sound stack, isolate, heap and tracer with no collection yet, which @damage then overwrites. */
static bool tracer_vouches(struct cursor damage, bool counts_microseconds)
{
	struct image {
		uint64_t isolate[6], heap[2], tracer[2];
		double share;
		uint64_t end, stack[4];
	} image = { { 0, ISOLATE, STACK_POINTER - KIB },
		    { ISOLATE, ISOLATE + offsetof(struct image, tracer) },
		    { HEAP - 8 },
		    .share = 1,
		    .stack = { ISOLATE, ISOLATE } };
	struct {
		struct piece_record record;
		uint64_t words[512];
	} pieces[] = { { .record = { .address = ISOLATE, .size = sizeof(pieces->words) } },
		       { .record = { .address = HEAP, .size = sizeof(pieces->words) } } };
	memcpy(pieces[0].words, &image, sizeof(image));
	damage_words(damage, pieces[0].words, sizeof(image) / 8);
	memcpy(&image, pieces[0].words, sizeof(image));
	memcpy(pieces[1].words, image.heap, sizeof(image.heap));
	struct {
		struct miss_record miss;
		uint64_t words[MISS_PAGE_SIZE / 8];
	} stack = { .miss = { .value = { .tid = 1, .first_ns = 1 }, .nr_pages = 1 } };
	stack.miss.state.registers[REG_SP] = STACK_POINTER;
	memcpy(stack.words, image.stack, sizeof(image.stack));

	const struct v8_build own = {
		.tracer_last_end = offsetof(struct image, end) - offsetof(struct image, tracer),
		.counts_microseconds = counts_microseconds,
	};
	struct target_memory memory = { .pieces = cursor_over(pieces, sizeof(pieces)) };
	struct v8_collections collections = { 0 };
	return v8_collections_predate(&collections, &(struct v8_heap){ &own, &memory },
				      &stack.miss);
}

FUZZ(data, size)
{
	require(tracer_vouches(cursor_over(data, 0), size % 2));
	tracer_vouches(cursor_over(data, size), size % 2);

	struct cursor bytes = cursor_over(data, size);
	uint8_t choice = cursor_u8(&bytes);
	read_tables(cursor_over(data + bytes.at, cursor_left(&bytes)), choice);

	struct {
		struct piece_record record;
		uint64_t words[MAX_WORDS];
	} piece = { .record.size = sizeof(piece.words) };
	for (size_t i = 0; i < MAX_WORDS; i++) {
		uint64_t word = cursor_u16(&bytes);
		piece.words[i] = word & 1 ? word : word >> 1 << 32;
	}
	struct target_memory memory = { .pieces = cursor_over(&piece, sizeof(piece)) };
	const struct v8_heap heap = { &build, &memory };
	CLEANUP(v8_lines_drop) struct v8_lines lines = { 0 };
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	struct frame frame = { .code = choice % 8, .extra = choice / 8 };
	v8_describe_unoptimized(&heap, &lines, 1, frame, &names);
	v8_describe_optimized(&heap, &lines, 1, frame, &names);
	v8_string_append(&heap, 1, &names);
	v8_line_of(&lines, &heap, 1, choice * 64L);
	return 0;
}
