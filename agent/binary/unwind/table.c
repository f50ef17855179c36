#include "binary/unwind/table.h"

#include "base/cleanup.h"
#include "binary/unwind/cfi.h"

#define MAX_STUB_SIZE 96

/* A loader needs no library, and starts by passing on its stack pointer. */
static bool is_loader(const struct builder *builder)
{
	static const uint8_t x86_pass_sp[] = { 0x48, 0x89, 0xe7 };
	static const uint8_t arm64_pass_sp[] = { 0xe0, 0x03, 0x00, 0x91 };
	struct cursor code = image_at(&builder->image, builder->image.header.e_entry);
	const uint8_t *start = cursor_take(&code, 20);
	if (!start || image_dynamic_value(&builder->image, DT_NEEDED))
		return false;
	return builder->is_arm64 ? memmem(start, 20, arm64_pass_sp, sizeof(arm64_pass_sp))
				 : memmem(start, 12, x86_pass_sp, sizeof(x86_pass_sp));
}

static void mark_entry(struct builder *builder, struct layer *layer)
{
	const struct image *image = &builder->image;
	uint32_t start = 0, end = 0;
	if (!image->header.e_entry || !image_code_offset(image, image->header.e_entry, 1, &start))
		return;
	if (image->header.e_type != ET_EXEC && !image->has_interpreter &&
	    !(image_dynamic_value(image, DT_FLAGS_1) & DF_1_PIE) && !is_loader(builder))
		return;
	if (layer_find(builder, layer, start, &end).kind == RULE_NONE)
		end = MIN(end, start + MAX_STUB_SIZE);
	VEC_EACH(function, &builder->table->functions)
		if (function->offset == start)
			end = start + function->size;
	struct layer root = { 0 };
	layer_append(builder, &root, start, end, &(struct unwind_rule){ .kind = RULE_ROOT });
	layer_cover_with(layer, &root);
}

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

void unwind_table_build(Elf *elf, struct unwind_table *table)
{
	CLEANUP(builder_drop) struct builder builder;
	CLEANUP(layer_drop) struct layer all = { 0 }, next = { 0 };
	if (builder_init(&builder, elf, table)) {
		cfi_read_eh_frame(&builder, &all);
		cfi_read_debug_frame(&builder, &next);
		layer_fill_from(&all, &next);
		if (builder.wants_rules)
			mark_entry(&builder, &all);
		order_functions(table);
	}
	layer_write_chunks(&builder, &all);
}

void unwind_table_drop(struct unwind_table *table)
{
	vec_free(&table->chunk_starts);
	vec_free(&table->cells);
	vec_free(&table->functions);
}
