/* The host's build of the walkers, on any registers, any table and any stack. */
#include "base/alloc.h"
#include "base/cursor.h"
#include "bpf/unwind/arch.h"
#include "collect/late_walk.h"
#include "fuzz.h"

#define STACK 0x7000000
#define NR_PAGES 2
#define MAX_WALKED 64
#define MAX_CELLS (CHUNK_FIRST_ROW + 15)

static enum walk_end find_code(void *context, __u64 address, struct code_lookup *ret)
{
	*ret = *(const struct code_lookup *)context;
	ret->code_address = address;
	return address >> 40 ? WALK_BAD_RETURN : WALK_GOES_ON;
}

/* Random words are never addresses on the stack, so half of them are made so. */
static uint64_t next_word(struct cursor *input)
{
	uint16_t word = cursor_u16(input);
	if (word == UINT16_MAX)
		return cursor_u64(input);
	return word % 2 ? STACK + (word >> 1) % (NR_PAGES * MISS_PAGE_SIZE + 16) : word;
}

FUZZ(data, size)
{
	struct cursor input = cursor_over(data, size);
	struct cursor table =
		cursor_slice(&input, cursor_u8(&input) % MAX_CELLS * sizeof(union chunk_cell));
	CLEANUP(memory_drop) union chunk_cell *cells = must_copy(table.data, table.len);
	struct code_lookup code = { table.len ? cells : NULL, table.len / sizeof(*cells) };

	CLEANUP(memory_drop)
	struct miss_record *miss = must_calloc(1, sizeof(*miss) + NR_PAGES * MISS_PAGE_SIZE);
	*miss = (struct miss_record){ .page_addresses = { STACK, STACK + MISS_PAGE_SIZE },
				      .nr_pages = NR_PAGES };
	uint8_t flags = cursor_u8(&input);
	miss->state = (struct walk_state){ .pc = next_word(&input),
					   .known = ALL_REGISTERS,
					   .interrupted = flags & 1,
					   .is_32_bit = flags == 2 };
	miss->state.thread_pointer = next_word(&input);
	for (size_t i = 0; i < NR_REGISTERS; i++)
		miss->state.registers[i] = next_word(&input);
	uint64_t *words = (uint64_t *)(miss + 1);
	for (size_t i = 0; i < NR_PAGES * MISS_PAGE_SIZE / 8 && cursor_left(&input); i++)
		words[i] = next_word(&input);

	struct frame frames[MAX_WALKED];
	struct late_walk late = { miss, NULL, UINT64_MAX, find_code, &code, frames, 0, MAX_WALKED };
	require(late_walk_run(&late) != WALK_GOES_ON && late.nr_frames <= MAX_WALKED);
	late_walk_rule_kind(&code);
	return 0;
}
