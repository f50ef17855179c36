#include "binary/index/reader.h"

#include <string.h>

#include "binary/allocator/probes.h"
#include "binary/unwind/table.h"

static const size_t item_sizes[NR_SECTIONS] = {
	[SECTION_STRINGS] = 1,
	[SECTION_FACTS] = sizeof(struct index_facts),
	[SECTION_SEGMENTS] = sizeof(struct index_segment),
	[SECTION_SYMBOLS] = sizeof(struct index_symbol),
	[SECTION_FUNCTIONS] = sizeof(struct function_extent),
	[SECTION_CHUNK_STARTS] = sizeof(uint32_t),
	[SECTION_CELLS] = sizeof(union chunk_cell),
	[SECTION_CLUES] = sizeof(struct index_clue),
	[SECTION_DEMANGLED] = sizeof(string_ref),
	[SECTION_COVERED] = sizeof(struct code_range),
	[SECTION_ROWS] = sizeof(struct index_row),
	[SECTION_SCOPES] = sizeof(struct index_scope),
	[SECTION_PROBES] = sizeof(struct allocator_probe),
};

bool index_parse(const void *bytes, size_t len, struct index *ret)
{
	const struct index_header *header = bytes;
	if (len < sizeof(*header) ||
	    memcmp(header->magic, INDEX_MAGIC, sizeof(header->magic)) != 0 ||
	    header->version != INDEX_VERSION || header->nr_sections != NR_SECTIONS)
		return false;
	struct index index = { 0 };
	for (size_t i = 0; i < NR_SECTIONS; i++) {
		uint64_t offset = header->sections[i].offset, size = header->sections[i].size;
		if (offset % INDEX_ALIGNMENT || offset > len || size > len - offset)
			return false;
		index.sections[i].items = (const char *)bytes + offset;
		index.sections[i].count = size / item_sizes[i];
	}
	const char *last =
		index_item(&index, SECTION_STRINGS, index_count(&index, SECTION_STRINGS) - 1);
	if (!last || *last)
		return false;
	const struct index_facts *facts = index_item(&index, SECTION_FACTS, 0);
	if (facts)
		index.facts = *facts;
	*ret = index;
	return true;
}

const void *index_item(const struct index *index, enum section_id section, size_t number)
{
	if (number >= index_count(index, section))
		return NULL;
	return (const char *)index->sections[section].items + number * item_sizes[section];
}

const char *index_string(const struct index *index, string_ref ref)
{
	const char *text = index_item(index, SECTION_STRINGS, ref);
	return text && strnlen(text, MAX_NAME_LEN + 1) <= MAX_NAME_LEN ? text : "";
}

/* The last item whose first field, a number of @key_size bytes, is at most @key. */
static inline const void *last_at_most(const struct index *index, enum section_id section,
				       size_t key_size, uint64_t key)
{
	size_t low = 0, high = index_count(index, section);
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const char *item = index_item(index, section, middle);
		/* Nearly every step misses the cache, so both ways on are loaded meanwhile. */
		size_t reach = (high - low) / 4 * item_sizes[section];
		__builtin_prefetch(item - reach);
		__builtin_prefetch(item + reach);
		if ((key_size == 8 ? *(const uint64_t *)item : *(const uint32_t *)item) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return index_item(index, section, low - 1);
}

const struct index_segment *index_segment_at(const struct index *index, uint64_t offset)
{
	const struct index_segment *segment = last_at_most(index, SECTION_SEGMENTS, 8, offset);
	return segment && offset - segment->offset < segment->size ? segment : NULL;
}

const struct index_symbol *index_symbol_at(const struct index *index, uint64_t address)
{
	const struct index_symbol *symbol = last_at_most(index, SECTION_SYMBOLS, 8, address);
	return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

const struct function_extent *index_function_at(const struct index *index, uint64_t offset)
{
	const struct function_extent *function = last_at_most(index, SECTION_FUNCTIONS, 4, offset);
	return function && offset - function->offset < function->size ? function : NULL;
}

const struct index_row *index_row_at(const struct index *index, uint32_t place)
{
	return last_at_most(index, SECTION_ROWS, 4, place);
}

const union chunk_cell *index_chunk(const struct index *index, uint32_t number,
				    size_t *ret_nr_cells)
{
	const uint32_t *end = index_item(index, SECTION_CHUNK_STARTS, (size_t)number + 1);
	if (!end || end[-1] >= *end || *end > index_count(index, SECTION_CELLS))
		return NULL;
	*ret_nr_cells = *end - end[-1];
	return index_item(index, SECTION_CELLS, end[-1]);
}
