#include "runtime/v8/translations.h"

enum operation {
	LAST_INTERPRETED_FRAME = 1,
	FIRST_BEGIN = 14,
	LAST_BEGIN = 15,
	/* Repeats so many instructions of an earlier translation; a higher byte includes the count.
	 */
	MATCH = 44,
	NR_OPERATIONS = 45,
};

static const uint8_t operand_counts[NR_OPERATIONS] = {
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, /* Frames. */
	1, 0, 0, 3, 3,			 /* Arguments, and the beginnings. */
	1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
	1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, /* Values. */
	2, 1,
};

struct instruction {
	uint8_t operation;
	uint32_t operands[6];
};

struct safepoint_sizes {
	size_t pc, number, rest; /* The second is zero if no entry has one. */
};

static struct safepoint_sizes read_header(struct cursor *table, uint32_t *count)
{
	cursor_u32(table);
	*count = cursor_u32(table);
	uint32_t bits = cursor_u32(table);
	cursor_u32(table);
	return (struct safepoint_sizes){ bits >> 4 & 7, bits & 1 ? bits >> 7 & 7 : 0,
					 1 + (bits >> 1 & 7) };
}

uint64_t v8_safepoints_size(struct cursor header)
{
	uint32_t count;
	struct safepoint_sizes sizes = read_header(&header, &count);
	return V8_SAFEPOINTS_HEADER_SIZE +
	       (sizes.number ? count * (2 * sizes.pc + sizes.number + sizes.rest) : 0);
}

struct v8_bracket v8_safepoints_around(struct cursor table, uint32_t offset)
{
	struct v8_bracket found = { -1, -1, -1, -1 };
	uint32_t count;
	struct safepoint_sizes sizes = read_header(&table, &count);
	while (sizes.number && count--) {
		int64_t pc = (int64_t)cursor_uint(&table, sizes.pc);
		int64_t number = (int64_t)cursor_uint(&table, sizes.number) - 1;
		/* Once the code has been given up, its calls return here instead. */
		uint64_t exit = cursor_uint(&table, sizes.pc) - 1;
		if (!cursor_take(&table, sizes.rest))
			break;
		if (number < 0)
			continue;
		if (pc == offset + 1LL || exit == offset + 1ULL)
			return (struct v8_bracket){ offset, offset, number, number };
		if (pc <= offset) {
			found.before = pc;
			found.point_before = number;
		} else if (found.after < 0) {
			found.after = pc;
			found.point_after = number;
		}
	}
	return found;
}

static struct instruction next_instruction(struct cursor *bytes)
{
	struct instruction next = { cursor_u8(bytes) };
	if (next.operation >= NR_OPERATIONS)
		return (struct instruction){ MATCH, { next.operation - NR_OPERATIONS } };
	for (size_t i = 0; i < operand_counts[next.operation]; i++)
		next.operands[i] = cursor_uleb128(bytes);
	return next;
}

static bool is_beginning(struct instruction instruction)
{
	return instruction.operation >= FIRST_BEGIN && instruction.operation <= LAST_BEGIN;
}

static int32_t with_sign(uint32_t bits)
{
	return bits & 1 ? -(int32_t)(bits >> 1) : (int32_t)(bits >> 1);
}

size_t v8_translation_frames(struct cursor translations, uint64_t start,
			     struct v8_virtual_frame *out, size_t room)
{
	struct cursor own = translations, earlier = translations;
	cursor_seek(&own, start);
	struct instruction beginning = next_instruction(&own);
	if (!is_beginning(beginning))
		return 0;
	/* The two are read in step, since a match is of the instructions at the same places. */
	cursor_seek(&earlier, start - beginning.operands[0]);
	next_instruction(&earlier);
	size_t count = 0;
	for (uint32_t matching = 0; matching || cursor_left(&own);) {
		struct instruction next = { MATCH };
		if (!matching)
			next = next_instruction(&own);
		if (!matching && next.operation == MATCH) {
			matching = next.operands[0];
			continue;
		}
		struct instruction matched = next_instruction(&earlier);
		if (matching && earlier.failed)
			return 0;
		if (matching) {
			next = matched;
			matching--;
		}
		if (is_beginning(next))
			break;
		if (next.operation > LAST_INTERPRETED_FRAME)
			continue;
		if (count == room)
			return 0;
		out[count++] = (struct v8_virtual_frame){ with_sign(next.operands[1]),
							  with_sign(next.operands[0]) };
	}
	return own.failed ? 0 : count;
}
