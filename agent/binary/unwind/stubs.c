#include "binary/unwind/stubs.h"

#include "base/cleanup.h"
#include "binary/unwind/gaps.h"

#define MAX_ENTRY_STUB 256
#define MAX_CONTEXT_STUB 64
#define MAX_CLONE_TAIL 48
#define MAX_STUBS 64

struct pattern {
	bool is_arm64;
	uint8_t size;
	const char *bytes;
};

#define PATTERN(is_arm64, bytes) { is_arm64, sizeof(bytes) - 1, bytes }

/* The number of rt_sigreturn, and the system call. */
static const struct pattern trampolines[] = {
	PATTERN(false, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"),
	PATTERN(false, "\xb8\x0f\0\0\0\x0f\x05"),
	PATTERN(true, "\x68\x11\x80\xd2\x01\0\0\xd4"),
};

/* The stack pointer becomes the first argument. */
static const struct pattern loader_starts[] = {
	PATTERN(false, "\x48\x89\xe7"),
	PATTERN(true, "\xe0\x03\0\x91"),
};

/* glibc's stub fetches the next context through the register that makecontext() set. */
static const struct pattern context_stubs[] = {
	PATTERN(false, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"),
	PATTERN(true, "\xe0\x03\x13\xaa"),
};

struct stub {
	struct function_extent code;
	enum rule_kind kind;
};

struct search {
	struct builder *builder;
	const struct layer *layer;
	VEC(struct stub) stubs;
};

static void search_drop(struct search *search)
{
	vec_free(&search->stubs);
}

/* Finds @pattern within the bytes from @*offset up to @end. */
static bool find(const struct builder *builder, const struct pattern *pattern, uint32_t *offset,
		 uint64_t end)
{
	const uint8_t *bytes = builder->image.bytes, *found = NULL;
	end = MIN(end, builder->image.size);
	if (pattern->is_arm64 == builder->is_arm64 && *offset < end)
		found = memmem(bytes + *offset, end - *offset, pattern->bytes, pattern->size);
	if (found)
		*offset = found - bytes;
	return found;
}

static bool has_any(const struct builder *builder, const struct pattern patterns[2],
		    uint32_t offset, uint32_t size)
{
	return find(builder, &patterns[builder->is_arm64], &offset, (uint64_t)offset + size);
}

static void add_returned_to(struct search *search, struct function_extent code, enum rule_kind kind)
{
	if (search->stubs.len >= MAX_STUBS)
		return;
	vec_push(&search->stubs, (struct stub){ code, kind });
	vec_push(&search->builder->entered_by_return, code.offset);
}

static void find_trampolines(struct search *search, uint32_t start, uint64_t end)
{
	for (size_t i = 0; i < ARRAY_LEN(trampolines); i++)
		for (uint32_t at = start; find(search->builder, &trampolines[i], &at, end); at++)
			add_returned_to(search, (struct function_extent){ at, trampolines[i].size },
					RULE_SIGNAL);
}

/* Only a C library has one, and that needs no library but the loader. */
static void find_context_stub(struct search *search)
{
	const struct builder *builder = search->builder;
	const struct image *image = &builder->image;
	uint64_t name = image_dynamic_value(image, DT_SONAME);
	struct cursor soname = image_at(image, image_dynamic_value(image, DT_STRTAB) + name);
	if (image_dynamic_value(image, DT_NEEDED) &&
	    strcmp(cursor_string(&soname), "libc.so.6") != 0)
		return;
	VEC_EACH(function, &builder->table->functions) {
		/* The arm64 pattern is a common one, but there the table names the stub a root. */
		if (function->size > MAX_CONTEXT_STUB ||
		    (builder->is_arm64 &&
		     layer_find(builder, search->layer, function->offset).kind != RULE_ROOT))
			continue;
		if (has_any(builder, context_stubs, function->offset, MIN(function->size, 16)))
			add_returned_to(search, *function, RULE_ROOT);
	}
}

/* An ordinary library may name an entry point too, which is then just its first function. */
static bool is_program(const struct builder *builder, uint32_t entry)
{
	const struct image *image = &builder->image;
	if (image->header.e_type == ET_EXEC || image->has_interpreter ||
	    image_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE)
		return true;
	return !image_dynamic_value(image, DT_NEEDED) &&
	       has_any(builder, loader_starts, entry, builder->is_arm64 ? 20 : 12);
}

/* With no table, the stub runs up to its first jump, or to a function that it calls. */
static uint32_t entry_stub_size(const struct search *search, uint32_t entry)
{
	struct builder *builder = search->builder;
	VEC_EACH(function, &builder->table->functions)
		if (function->offset == entry)
			return function->size;
	uint32_t end = 0;
	if (!layer_find_run(search->layer, entry, &end))
		return 0;
	struct cursor code = image_at(&builder->image, builder->image.header.e_entry);
	int64_t limit = MIN(MIN(end - entry, MAX_ENTRY_STUB), cursor_left(&code)), size = 0;
	while (size < limit) {
		cursor_seek(&code, size);
		struct instruction instruction = decode(code, builder->is_arm64);
		if (instruction.flow == FLOW_CALL && instruction.has_target &&
		    instruction.distance > 0)
			limit = MIN(limit, size + instruction.distance);
		if (instruction.has_target && instruction.flow != FLOW_BRANCH &&
		    !builder->first_function)
			builder->first_function = entry + size + instruction.distance;
		size += instruction.size;
		if (!falls_through(&instruction))
			break;
	}
	return MIN(size, limit);
}

static void find_entry(struct search *search)
{
	struct builder *builder = search->builder;
	uint64_t address = builder->image.header.e_entry;
	struct function_extent code = { 0 };
	if (!address || !image_code_offset(&builder->image, address, 1, &code.offset) ||
	    !is_program(builder, code.offset))
		return;
	code.size = entry_stub_size(search, code.offset);
	if (code.size)
		vec_push(&search->stubs, (struct stub){ code, RULE_ROOT });
}

void stubs_find(struct builder *builder, struct layer *layer)
{
	CLEANUP(gap_list_drop) struct gap_list list;
	gap_list_find(builder, layer, &list);
	CLEANUP(search_drop) struct search search = { builder, layer };
	find_entry(&search);
	find_context_stub(&search);
	VEC_EACH(start, &builder->possible_trampolines)
		find_trampolines(&search, *start, *start + 16ULL);
	VEC_EACH(gap, &list.gaps)
		find_trampolines(&search, gap->start, gap->end);
	vec_sort(&search.stubs, compare_offsets);
	struct layer stubs = { 0 };
	VEC_EACH(stub, &search.stubs) {
		layer_append(builder, &stubs, stub->code.offset,
			     stub->code.offset + stub->code.size,
			     &(struct unwind_rule){ .kind = stub->kind });
		vec_push(&builder->table->functions, stub->code);
	}
	layer_cover_with(layer, &stubs);
}

/* Whether the code from @start, a system call, tests the result and leads straight to @root. */
static bool decides_on_result(const struct builder *builder, uint32_t start, uint32_t root)
{
	struct cursor code = cursor_over(builder->image.bytes, root);
	bool branches = false;
	for (cursor_seek(&code, start); cursor_left(&code);) {
		struct instruction instruction = decode(code, builder->is_arm64);
		if ((instruction.flow == FLOW_SYSCALL) != (code.at == start) ||
		    instruction.flow == FLOW_CALL || instruction.flow == FLOW_INVALID)
			return false;
		branches |= instruction.flow == FLOW_BRANCH;
		cursor_take(&code, instruction.size);
	}
	return branches;
}

/* A new thread runs the few instructions after clone() with its parent's rules but not its stack.
 */
static void mark_clone(struct builder *builder, const struct layer *layer, uint32_t root,
		       struct layer *marks)
{
	uint32_t step = builder->is_arm64 ? 4 : 1, back = step;
	while (back <= MIN(root, MAX_CLONE_TAIL) && !decides_on_result(builder, root - back, root))
		back += step;
	for (uint32_t at = root - back; back <= MIN(root, MAX_CLONE_TAIL) && at < root; at++) {
		struct unwind_rule rule = layer_find(builder, layer, at);
		if (rule.kind != RULE_OFFSET)
			continue;
		rule.kind = RULE_CLONE;
		layer_append(builder, marks, at, at + 1, &rule);
	}
}

void stubs_mark_clones(struct builder *builder, struct layer *layer)
{
	struct layer marks = { 0 };
	uint32_t entry = 0, nr_roots = 0;
	image_code_offset(&builder->image, builder->image.header.e_entry, 1, &entry);
	VEC_EACH(row, &layer->rows)
		if (builder->rules.items[row->rule].kind == RULE_ROOT && row->offset != entry &&
		    nr_roots++ < MAX_STUBS)
			mark_clone(builder, layer, row->offset, &marks);
	layer_cover_with(layer, &marks);
}

void stubs_mark_returns(struct builder *builder, struct layer *layer)
{
	struct layer marks = { 0 };
	vec_sort(&builder->entered_by_return, compare_offsets);
	VEC_EACH(start, &builder->entered_by_return) {
		struct unwind_rule rule = layer_find(builder, layer, *start - 1);
		rule.flags |= RULE_ENTERED_BY_RETURN;
		layer_append(builder, &marks, *start - 1, *start, &rule);
	}
	layer_cover_with(layer, &marks);
}
