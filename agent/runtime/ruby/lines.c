/*
 * Code has an array of lines, with an entry for each word at which something changes. Which entry
 * a word belongs to is its rank: how many such words there are up to and including it.
 */
#include <string.h>

#include "runtime/ruby/ruby.h"

#define DIRECT_RANK_BITS 7

static uint64_t rank_of(struct target_memory *memory, uint64_t ranks, uint32_t word)
{
	if (word < RUBY_DIRECT_RANKS) {
		uint64_t cell = memory_u64(memory, ranks + 8ULL * (word / RUBY_RANKS_PER_CELL));
		return (cell >> (word % RUBY_RANKS_PER_CELL * DIRECT_RANK_BITS)) %
		       (1 << DIRECT_RANK_BITS);
	}
	word -= RUBY_DIRECT_RANKS;
	struct ruby_rank_block block;
	uint64_t blocks = ranks + 8ULL * (RUBY_DIRECT_RANKS / RUBY_RANKS_PER_CELL);
	memory_read(memory, blocks + word / RUBY_RANKS_PER_BLOCK * sizeof(block), &block,
		    sizeof(block));
	uint64_t rank = block.rank_before;
	for (uint32_t bit = 0; bit <= word % RUBY_RANKS_PER_BLOCK; bit++)
		rank += block.bits[bit / 64] >> bit % 64 & 1;
	return rank;
}

static uint64_t word_of(const struct ruby_body *body, size_t offset)
{
	uint64_t word;
	memcpy(&word, (const char *)body + offset, sizeof(word));
	return word;
}

uint32_t ruby_line_at(struct target_memory *memory, const struct ruby_offsets *at,
		      const struct ruby_body *body, uint32_t position)
{
	uint32_t next = (position - body->instructions / 8) % RUBY_NO_POSITION;
	uint32_t nr_lines = word_of(body, at->nr_lines);
	if (position == RUBY_NO_POSITION || next > body->nr_words)
		return 0;
	uint64_t rank = nr_lines == 1
				? 1
				: rank_of(memory, word_of(body, at->line_ranks), next - (next > 0));
	if (!rank || rank > nr_lines)
		return 0;
	/* eval may number its lines from below zero. */
	return MAX(
		(int32_t)memory_u32(memory, word_of(body, at->lines) + (rank - 1) * at->line_size),
		0);
}

uint32_t ruby_first_line(const struct ruby_offsets *at, const struct ruby_body *body)
{
	return MAX((int32_t)(body->places[0] >> at->first_line_shift), 0);
}
