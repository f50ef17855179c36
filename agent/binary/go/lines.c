#include "base/cleanup.h"
#include "binary/go/names.h"
#include "binary/go/pclntab.h"
#include "binary/library.h"

#define MAX_INLINED_CALLS (1 << 20) /* In one function. */

struct value_span {
	struct code_range range;
	int32_t value;
};

struct value_spans {
	VEC(struct value_span) spans;
};

struct go_reader {
	struct lines_builder *builder;
	struct pclntab table;
	/* Of the function at hand. */
	struct go_function function;
	struct value_spans files, lines, calls;
	struct cursor call_tree;
	uint32_t own_scope;
	VEC(uint32_t) call_scopes; /* Zero where none is made yet. */
};

static void decode(struct go_reader *reader, uint32_t table, struct value_spans *out)
{
	out->spans.len = 0;
	struct go_values values = pclntab_values(&reader->table, &reader->function, table);
	while (go_values_next(&values))
		vec_push(&out->spans,
			 { lines_range(reader->builder, values.start, values.end), values.value });
}

static int compare_place(const void *place, const void *span)
{
	const struct code_range *range = span;
	return (*(const uint32_t *)place >= range->end) - (*(const uint32_t *)place < range->start);
}

static struct value_span span_at(const struct value_spans *values, uint32_t place)
{
	const struct value_span *span = NULL;
	if (values->spans.len)
		span = bsearch(&place, values->spans.items, values->spans.len, sizeof(*span),
			       compare_place);
	return span ? *span : (struct value_span){ { place, UINT32_MAX }, -1 };
}

static string_ref file_at(struct go_reader *reader, uint32_t place)
{
	return lines_string(reader->builder, pclntab_file(&reader->table, &reader->function,
							  span_at(&reader->files, place).value));
}

/* A record names the callee, and an instruction whose line and caller are those of the call. */
static uint32_t scope_of_call(struct go_reader *reader, int32_t number, unsigned depth)
{
	if (number < 0 || number >= MAX_INLINED_CALLS || depth > 4 * MAX_INLINE_DEPTH)
		return reader->own_scope;
	while (reader->call_scopes.len <= (size_t)number)
		vec_push(&reader->call_scopes, 0);
	if (reader->call_scopes.items[number])
		return reader->call_scopes.items[number];

	bool is_new_layout = reader->table.has_start_lines;
	struct cursor record = reader->call_tree;
	cursor_take(&record, is_new_layout ? number * 16ULL + 4 : number * 20ULL + 12);
	const char *name = pclntab_name(&reader->table, cursor_u32(&record));
	uint32_t site = reader->function.start - reader->builder->code_base + cursor_u32(&record);
	uint32_t start_line = is_new_layout ? cursor_u32(&record) : 0;
	if (record.failed)
		return reader->own_scope;
	struct index_scope scope = {
		.parent = scope_of_call(reader, span_at(&reader->calls, site).value, depth + 1),
		.name = lines_string(reader->builder, name),
		.call_file = file_at(reader, site),
		.call_line = MAX(span_at(&reader->lines, site).value, 0),
		.start_line = start_line,
	};
	scope.system_name = scope.name;
	return reader->call_scopes.items[number] = lines_add_scope(reader->builder, scope);
}

static void add_lines(struct go_reader *reader)
{
	VEC_EACH(line, &reader->lines.spans) {
		for (uint32_t place = line->range.start; place < line->range.end;) {
			uint32_t end =
				MIN(line->range.end, span_at(&reader->files, place).range.end);
			vec_push(&reader->builder->line_spans,
				 { { place, end }, file_at(reader, place), MAX(line->value, 0) });
			place = end;
		}
	}
}

static void read_function(struct go_reader *reader, struct code_range range)
{
	const struct go_function *function = &reader->function;
	struct lines_builder *builder = reader->builder;
	decode(reader, function->file_table, &reader->files);
	decode(reader, function->line_table, &reader->lines);
	decode(reader, pclntab_pcdata(function, GO_PCDATA_INLINE_INDEX), &reader->calls);
	reader->call_tree = pclntab_funcdata(&reader->table, function, GO_FUNCDATA_INLINE_TREE);
	reader->call_scopes.len = 0;

	string_ref name = lines_string(builder, function->name);
	reader->own_scope = lines_add_scope(
		builder, (struct index_scope){ 0, name, name, .start_line = function->start_line });
	vec_push(&builder->scope_spans, { range, reader->own_scope });
	VEC_EACH(call, &reader->calls.spans)
		vec_push(&builder->scope_spans,
			 { call->range, scope_of_call(reader, call->value, 0) });
	add_lines(reader);
}

void lines_from_go(struct lines_builder *builder, const struct elf_file *file,
		   const struct range_set *wanted, struct range_set *rest)
{
	struct go_reader reader = { builder };
	CLEANUP(vec_drop) struct range_set all = { 0 };
	CLEANUP(vec_drop) struct range_set part = { 0 };
	bool is_go = file->elf && pclntab_open(file->elf, &reader.table);
	for (uint32_t i = 0; is_go && i < reader.table.nr_functions; i++) {
		if (!pclntab_function(&reader.table, i, &reader.function))
			continue;
		struct code_range range =
			lines_range(builder, reader.function.start, reader.function.end);
		part.ranges.len = 0;
		range_set_add_common(&part, wanted, range);
		if (!part.ranges.len)
			continue;
		range_set_add(&all, range.start, range.end);
		read_function(&reader, range);
		lines_flush(builder, &part);
	}
	range_set_settle(&all);
	VEC_EACH(range, &wanted->ranges)
		range_set_add_missing(rest, &all, *range);
	vec_free(&reader.files.spans);
	vec_free(&reader.lines.spans);
	vec_free(&reader.calls.spans);
	vec_free(&reader.call_scopes);
}
