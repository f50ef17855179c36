/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds a rule in a chunk. The includer defines walk_cell(slot, index), which may give NULL. */
#pragma once
#include <stdbool.h>

#include "bpf/unwind/state.h"

/* Word @index of the array that starts at cell @start; all ones if there is none. */
WALK_INLINE __u32 chunk_word(walk_slot slot, __u32 start, __u32 index)
{
	const union chunk_cell *cell = walk_cell(slot, start + index / WORDS_PER_CELL);
	return cell ? cell->words[index % WORDS_PER_CELL] : ~0U;
}

/* One halving of the search: @row + @stride if that row starts at or before @offset, else @row. */
WALK_FUNCTION __u32 chunk_advance(walk_slot slot, __u32 first_cell, __u32 row, __u32 stride,
				  __u32 offset)
{
	__u32 probe = row + stride;
	return chunk_word(slot, first_cell + CHUNK_FIRST_ROW, probe) >> 16 <= offset ? probe : row;
}

/* The cell that holds the rule for @offset; 0 if there is none. */
WALK_FUNCTION __u32 chunk_find_rule(walk_slot slot, __u32 first_cell, __u32 offset)
{
	const union chunk_cell *cell = walk_cell(slot, first_cell);
	if (!cell || !cell->header.nr_rows)
		return 0;
	__u32 nr_rows = cell->header.nr_rows, nr_rules = cell->header.nr_rules;
	__u32 guide = chunk_word(slot, first_cell + CHUNK_GUIDE, offset >> GUIDE_SHIFT);
	__u32 row = guide >> 16, left = guide & 0xffff;
	for (int halving = 0; halving < GUIDE_SHIFT && left > 1; halving++) {
		row = chunk_advance(slot, first_cell, row, left / 2, offset);
		left -= left / 2;
	}
	__u32 rule = chunk_word(slot, first_cell + CHUNK_FIRST_ROW, row) & 0xffff;
	return row < nr_rows && rule < nr_rules ? first_cell + chunk_first_rule(nr_rows) + rule : 0;
}
