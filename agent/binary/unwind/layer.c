#include "binary/unwind/layer.h"

#include "base/cleanup.h"

/* Sixteen times libLLVM's rows, and a hundred times its rules. */
#define MAX_ROWS (16U << 20)
#define MAX_RULES (256U << 10)

bool builder_init(struct builder *builder, Elf *elf, struct unwind_table *table)
{
	*builder = (struct builder){ .table = table };
	builder->rule_numbers = HASHMAP_OF(struct unwind_rule);
	vec_push(&builder->rules, (struct unwind_rule){ .kind = RULE_NONE });
	if (!image_open(elf, &builder->image))
		return false;
	unsigned machine = builder->image.header.e_machine;
	builder->is_arm64 = machine == EM_AARCH64;
	builder->wants_rules =
		builder->image.pointer_size == 8 && (machine == EM_X86_64 || machine == EM_AARCH64);
	return true;
}

void builder_drop(struct builder *builder)
{
	vec_free(&builder->rules);
	vec_free(&builder->entered_by_return);
	vec_free(&builder->possible_trampolines);
	hashmap_drop(&builder->rule_numbers);
}

void builder_note_problem(struct builder *builder, const char *problem)
{
	if (!builder->table->problem)
		builder->table->problem = problem;
}

static uint32_t rule_number(struct builder *builder, const struct unwind_rule *rule)
{
	if (rule->kind == RULE_NONE && !rule->flags)
		return 0;
	uintptr_t number = (uintptr_t)hashmap_get(&builder->rule_numbers, rule);
	if (number)
		return number;
	if (builder->rules.len == MAX_RULES) {
		builder_note_problem(builder, "too many distinct unwind rules");
		return 0;
	}
	number = builder->rules.len;
	vec_push(&builder->rules, *rule);
	hashmap_put(&builder->rule_numbers, rule, (void *)number);
	return number;
}

void layer_drop(struct layer *layer)
{
	vec_free(&layer->rows);
}

/* Where the last rule ends. */
static uint32_t layer_end(const struct layer *layer)
{
	return layer->rows.len ? layer->rows.items[layer->rows.len - 1].offset : 0;
}

static void push_row(struct layer *layer, uint32_t offset, uint32_t rule)
{
	if (layer->rows.len && layer_end(layer) == offset)
		layer->rows.len--;
	uint32_t before = layer->rows.len ? layer->rows.items[layer->rows.len - 1].rule : 0;
	if (rule != before)
		vec_push(&layer->rows, (struct layer_row){ offset, rule });
}

void layer_append(struct builder *builder, struct layer *layer, uint32_t start, uint32_t end,
		  const struct unwind_rule *rule)
{
	start = MAX(start, layer_end(layer));
	if (start >= end)
		return;
	if (layer->rows.len >= MAX_ROWS) {
		builder_note_problem(builder, "too many unwind rows");
		return;
	}
	push_row(layer, start, rule_number(builder, rule));
	push_row(layer, end, 0);
}

static uint64_t row_offset(const struct layer *layer, size_t row)
{
	return row < layer->rows.len ? layer->rows.items[row].offset : UINT64_MAX;
}

static size_t row_after(const struct layer *layer, uint32_t offset)
{
	size_t low = 0, high = layer->rows.len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (layer->rows.items[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct unwind_rule layer_find(const struct builder *builder, const struct layer *layer,
			      uint32_t offset)
{
	size_t next = row_after(layer, offset);
	return builder->rules.items[next ? layer->rows.items[next - 1].rule : 0];
}

bool layer_find_run(const struct layer *layer, uint32_t offset, uint32_t *ret_end)
{
	size_t next = row_after(layer, offset);
	bool is_gap = !next || !layer->rows.items[next - 1].rule;
	while (!is_gap && layer->rows.items[next].rule)
		next++;
	*ret_end = MIN(row_offset(layer, next), UINT32_MAX);
	return is_gap;
}

/* Merges in the memory of the larger layer, whose rows first move out of the way. */
static struct layer take_merged(struct layer *top, struct layer *bottom)
{
	struct layer *larger = top->rows.len > bottom->rows.len ? top : bottom;
	struct layer *smaller = larger == top ? bottom : top;
	struct layer merged = *larger;
	vec_reserve(&merged.rows, larger->rows.len + smaller->rows.len);
	larger->rows.items = memmove(merged.rows.items + smaller->rows.len, merged.rows.items,
				     larger->rows.len * sizeof(struct layer_row));
	merged.rows.len = 0;
	uint32_t top_rule = 0, bottom_rule = 0;
	for (size_t i = 0, j = 0; i < top->rows.len || j < bottom->rows.len;) {
		uint64_t offset = MIN(row_offset(top, i), row_offset(bottom, j));
		if (row_offset(top, i) == offset)
			top_rule = top->rows.items[i++].rule;
		if (row_offset(bottom, j) == offset)
			bottom_rule = bottom->rows.items[j++].rule;
		push_row(&merged, offset, top_rule ? top_rule : bottom_rule);
	}
	layer_drop(smaller);
	*larger = (struct layer){ 0 };
	return merged;
}

void layer_fill_from(struct layer *top, struct layer *bottom)
{
	*top = take_merged(top, bottom);
}

void layer_cover_with(struct layer *bottom, struct layer *top)
{
	*bottom = take_merged(top, bottom);
}

struct chunk_draft {
	VEC(uint32_t) rows;
	VEC(uint32_t) rules;
	uint32_t *places; /* For each rule of the file, one more than its index in `rules`. */
};

static void draft_row(struct chunk_draft *draft, uint32_t offset, uint32_t rule)
{
	if (!draft->places[rule]) {
		vec_push(&draft->rules, rule);
		draft->places[rule] = draft->rules.len;
	}
	vec_push(&draft->rows, offset % CHUNK_SPAN << 16 | (draft->places[rule] - 1));
}

static void write_guide(const uint32_t *rows, uint32_t nr_rows, union chunk_cell *guide)
{
	for (uint32_t word = 0, next = 0; word < GUIDE_WORDS; word++) {
		uint32_t start = word << GUIDE_SHIFT, end = (word + 1) << GUIDE_SHIFT;
		uint32_t first = next < nr_rows && rows[next] >> 16 == start ? next : next - 1;
		while (next < nr_rows && rows[next] >> 16 < end)
			next++;
		guide[word / WORDS_PER_CELL].words[word % WORDS_PER_CELL] =
			first << 16 | (next - first);
	}
}

static void write_chunk(struct builder *builder, const struct chunk_draft *draft)
{
	struct unwind_table *table = builder->table;
	size_t first_rule = chunk_first_rule(draft->rows.len);
	vec_reserve(&table->cells, table->cells.len + first_rule + draft->rules.len);
	union chunk_cell *cells = table->cells.items + table->cells.len;
	memset(cells, 0, first_rule * sizeof(*cells));
	cells->header.nr_rows = draft->rows.len;
	cells->header.nr_rules = draft->rules.len;
	write_guide(draft->rows.items, draft->rows.len, cells + CHUNK_GUIDE);
	memcpy(cells + CHUNK_FIRST_ROW, draft->rows.items, draft->rows.len * sizeof(uint32_t));
	for (size_t i = 0; i < draft->rules.len; i++)
		cells[first_rule + i].rule = builder->rules.items[draft->rules.items[i]];
	table->cells.len += first_rule + draft->rules.len;
}

void layer_write_chunks(struct builder *builder, const struct layer *layer)
{
	struct unwind_table *table = builder->table;
	struct chunk_draft draft = { .places = must_calloc(builder->rules.len, sizeof(uint32_t)) };
	uint32_t rule = 0;
	size_t next = 0;
	for (uint64_t start = 0; start < layer_end(layer); start += CHUNK_SPAN) {
		vec_push(&table->chunk_starts, table->cells.len);
		if (row_offset(layer, next) != start)
			draft_row(&draft, start, rule);
		for (; row_offset(layer, next) < start + CHUNK_SPAN; next++) {
			rule = layer->rows.items[next].rule;
			draft_row(&draft, layer->rows.items[next].offset, rule);
		}
		if (draft.rows.len > 1 || rule)
			write_chunk(builder, &draft);
		VEC_EACH(used, &draft.rules)
			draft.places[*used] = 0;
		draft.rows.len = draft.rules.len = 0;
	}
	vec_push(&table->chunk_starts, table->cells.len);
	vec_free(&draft.rows);
	vec_free(&draft.rules);
	free(draft.places);
}

int compare_offsets(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}
