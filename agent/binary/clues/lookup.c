/* The agent's side of the clues. */
#include "binary/binary.h"
#include "binary/unwind/table.h"

#define MAX_COPIED_CLUES 4096

unsigned binary_runtime(const struct binary *binary)
{
	return binary->state == BINARY_READY && binary->index ? binary->index->index.facts.runtime
							      : 0;
}

bool binary_has_go_labels(const struct binary *binary)
{
	return binary->state == BINARY_READY && binary->index &&
	       binary->index->index.facts.has_go_labels;
}

void binary_copy_clues(const struct binary *binary, struct clues *out)
{
	const struct index *index = index_to_read(binary->index);
	for (size_t i = 0; i < MIN(index_count(index, SECTION_CLUES), MAX_COPIED_CLUES); i++) {
		const struct index_clue *clue = index_item(index, SECTION_CLUES, i);
		const char *name = index_string(index, clue->name);
		if (intern_add(&out->names, name, strlen(name)) == out->values.len)
			vec_push(&out->values, clue->value);
	}
}

uint64_t clues_get(const struct clues *clues, const char *name, uint64_t fallback)
{
	uint32_t id;
	return intern_find(&clues->names, name, strlen(name), &id) ? clues->values.items[id]
								   : fallback;
}

void clues_drop(struct clues *clues)
{
	intern_drop(&clues->names);
	vec_free(&clues->values);
}

uint64_t binary_function_start(const struct binary *binary, uint64_t offset)
{
	if (binary->state != BINARY_READY || !binary->index)
		return offset;
	const struct function_extent *function =
		index_function_at(index_to_read(binary->index), offset);
	return function ? function->offset : offset;
}

uint64_t binary_mapped_address(const struct binary *binary, uint64_t offset, uint64_t size)
{
	const struct index *index = index_to_read(binary->index);
	/* A mapping starts at a page boundary, which may be before its segment. */
	for (size_t i = 0; i < index_count(index, SECTION_SEGMENTS); i++) {
		const struct index_segment *segment = index_item(index, SECTION_SEGMENTS, i);
		if (segment->offset + segment->size > offset && segment->offset < offset + size)
			return segment->address - segment->offset + offset;
	}
	return offset;
}
