#include "binary/unwind/table.h"

#include "base/cleanup.h"
#include "binary/unwind/cfi.h"
#include "binary/unwind/go_rules.h"
#include "binary/unwind/infer.h"
#include "binary/unwind/stubs.h"

static int compare_functions(const void *left, const void *right)
{
	const struct function_extent *a = left, *b = right;
	return COMPARE(a->offset, b->offset) ?: COMPARE(b->size, a->size);
}

static void order_functions(struct unwind_table *table)
{
	vec_sort(&table->functions, compare_functions);
	size_t kept = 0;
	uint32_t end = 0;
	VEC_EACH(function, &table->functions) {
		if (function->offset < end)
			continue;
		end = function->offset + function->size;
		table->functions.items[kept++] = *function;
	}
	table->functions.len = kept;
}

static void read_tables(struct builder *builder, struct layer *all)
{
	struct layer next = { 0 };
	bool is_go = builder->wants_rules && go_rules_read(builder, all);
	cfi_read_eh_frame(builder, &next);
	layer_fill_from(all, &next);
	/* Go's .debug_frame says less than its own table, and is slow to decompress. */
	if (!is_go)
		cfi_read_debug_frame(builder, &next);
	layer_fill_from(all, &next);
}

static void fill_gaps(struct builder *builder, struct layer *all)
{
	struct layer inferred = { 0 };
	stubs_find(builder, all);
	infer_rules(builder, all, &inferred);
	layer_fill_from(all, &inferred);
	stubs_mark_clones(builder, all);
	stubs_mark_returns(builder, all);
}

void unwind_table_build(Elf *elf, struct unwind_table *table)
{
	CLEANUP(builder_drop) struct builder builder;
	CLEANUP(layer_drop) struct layer all = { 0 };
	if (builder_init(&builder, elf, table))
		read_tables(&builder, &all);
	if (builder.wants_rules)
		fill_gaps(&builder, &all);
	order_functions(table);
	layer_write_chunks(&builder, &all);
}

void unwind_table_drop(struct unwind_table *table)
{
	vec_free(&table->chunk_starts);
	vec_free(&table->cells);
	vec_free(&table->functions);
}

const struct function_extent *unwind_table_function_from(const struct unwind_table *table,
							 uint64_t offset)
{
	const struct function_extent *functions = table->functions.items;
	size_t low = 0, high = table->functions.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if ((uint64_t)functions[middle].offset + functions[middle].size <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < table->functions.len ? &functions[low] : NULL;
}

const struct function_extent *unwind_table_function_at(const struct unwind_table *table,
						       uint64_t offset)
{
	const struct function_extent *function = unwind_table_function_from(table, offset);
	return function && function->offset <= offset ? function : NULL;
}
