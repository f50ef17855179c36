/* Reads an index in place. The child that wrote it may have been taken over: nothing is trusted. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "binary/index/format.h"
#include "bpf/unwind/rule.h"

struct index {
	struct {
		const void *items;
		size_t count;
	} sections[NR_SECTIONS];
	struct index_facts facts;
};

/* Borrows @bytes, which are aligned to INDEX_ALIGNMENT. False if they are not an index. */
bool index_parse(const void *bytes, size_t len, struct index *ret);

static inline size_t index_count(const struct index *index, enum section_id section)
{
	return index->sections[section].count;
}

/* These give NULL, or an empty string, for what is not there. */
const void *index_item(const struct index *index, enum section_id section, size_t number);
const char *index_string(const struct index *index, string_ref ref);
const struct index_segment *index_segment_at(const struct index *index, uint64_t offset);
const struct index_symbol *index_symbol_at(const struct index *index, uint64_t address);
const struct function_extent *index_function_at(const struct index *index, uint64_t offset);
const struct index_row *index_row_at(const struct index *index, uint32_t place);
const union chunk_cell *index_chunk(const struct index *index, uint32_t number,
				    size_t *ret_nr_cells);
