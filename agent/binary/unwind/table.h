/* Turns an ELF file into the walker's tables. It parses foreign bytes: for the indexer child. */
#pragma once
#include <gelf.h>
#include <stdint.h>

#include "base/vec.h"
#include "bpf/unwind/rule.h"

struct function_extent {
	uint32_t offset, size; /* In the file. */
};

struct unwind_table {
	/*
	 * Chunk N covers the file from N * CHUNK_SPAN, and is the cells from chunk_starts[N] up to
	 * chunk_starts[N + 1]. One with no cells has no rules.
	 */
	VEC(uint32_t) chunk_starts;
	VEC(union chunk_cell) cells;
	/* Where the functions are, ascending and apart, so that one with no symbol is still one
	 * row. */
	VEC(struct function_extent) functions;
	/* The first damage that was skipped over, as a static phrase; NULL if none. */
	const char *problem;
};

/*
 * Fills an all-zero @table for x86-64 or arm64 code, whichever the file holds. Other files get only
 * `functions`. Code past the first 4 GiB of a file is left out, and the chunks end with the last
 * rule. @elf is best mapped privately (ELF_C_READ_MMAP), since only parts of it are read.
 */
void unwind_table_build(Elf *elf, struct unwind_table *table);
void unwind_table_drop(struct unwind_table *table);

/* The first function that ends after @offset, and the one that holds it. NULL if there is none. */
const struct function_extent *unwind_table_function_from(const struct unwind_table *table,
							 uint64_t offset);
const struct function_extent *unwind_table_function_at(const struct unwind_table *table,
						       uint64_t offset);
