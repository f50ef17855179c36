#include "binary/lines/builder.h"

#include <string.h>

#include "base/hash.h"

/* Moves through the spans as the place that is asked about ascends. */
struct sweep {
	const struct lines_builder *builder;
	size_t next_line, next_scope;
	VEC(struct scope_span) open; /* By scope; one below the top may have ended. */
};

string_ref lines_string(struct lines_builder *builder, const char *text)
{
	uint64_t hash = hash_bytes(text, strnlen(text, MAX_NAME_LEN));
	uint32_t number = intern_add(&builder->string_hashes, &hash, sizeof(hash));
	if (number == builder->strings.len)
		vec_push(&builder->strings, index_add_string(builder->writer, text));
	return builder->strings.items[number];
}

uint32_t lines_add_scope(struct lines_builder *builder, struct index_scope scope)
{
	vec_push(&builder->scopes, scope);
	return builder->scopes.len;
}

/* Each kind of span begins with its start. */
static int compare_starts(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void sweep_lines(struct sweep *sweep, struct row_span *span)
{
	const struct line_span *lines = sweep->builder->line_spans.items;
	size_t count = sweep->builder->line_spans.len;
	while (sweep->next_line < count && lines[sweep->next_line].range.end <= span->row.start)
		sweep->next_line++;
	if (sweep->next_line == count)
		return;
	const struct line_span *line = &lines[sweep->next_line];
	if (line->range.start > span->row.start) {
		span->end = MIN(span->end, line->range.start);
		return;
	}
	span->end = MIN(span->end, line->range.end);
	span->row.file = line->file;
	span->row.line = line->line;
}

static void open_scope(struct sweep *sweep, struct scope_span scope)
{
	size_t at = sweep->open.len;
	vec_push(&sweep->open, scope);
	for (; at && sweep->open.items[at - 1].scope > scope.scope; at--)
		sweep->open.items[at] = sweep->open.items[at - 1];
	sweep->open.items[at] = scope;
}

static void close_scopes(struct sweep *sweep, uint32_t place)
{
	while (sweep->open.len && sweep->open.items[sweep->open.len - 1].range.end <= place)
		sweep->open.len--;
}

static void sweep_scopes(struct sweep *sweep, struct row_span *span)
{
	close_scopes(sweep, span->row.start);
	for (; sweep->next_scope < sweep->builder->scope_spans.len; sweep->next_scope++) {
		const struct scope_span *next =
			&sweep->builder->scope_spans.items[sweep->next_scope];
		if (next->range.start > span->row.start) {
			span->end = MIN(span->end, next->range.start);
			break;
		}
		if (next->range.end > span->row.start)
			open_scope(sweep, *next);
	}
	if (!sweep->open.len)
		return;
	const struct scope_span *innermost = &sweep->open.items[sweep->open.len - 1];
	span->end = MIN(span->end, innermost->range.end);
	span->row.scope = innermost->scope;
}

static void add_row(struct lines_builder *builder, struct row_span span)
{
	struct row_span *last =
		builder->rows.len ? &builder->rows.items[builder->rows.len - 1] : NULL;
	if (last && last->end == span.row.start && last->row.scope == span.row.scope &&
	    last->row.file == span.row.file && last->row.line == span.row.line)
		last->end = span.end;
	else if (span.row.scope || span.row.file || span.row.line)
		vec_push(&builder->rows, span);
}

void lines_flush(struct lines_builder *builder, const struct range_set *wanted)
{
	vec_sort(&builder->line_spans, compare_starts);
	vec_sort(&builder->scope_spans, compare_starts);
	struct sweep sweep = { builder };
	VEC_EACH(range, &wanted->ranges) {
		for (uint32_t place = range->start; place < range->end;) {
			struct row_span span = { { place }, range->end };
			sweep_lines(&sweep, &span);
			sweep_scopes(&sweep, &span);
			add_row(builder, span);
			place = span.end;
		}
	}
	vec_free(&sweep.open);
	builder->line_spans.len = builder->scope_spans.len = 0;
}

static bool rows_ascend(const struct lines_builder *builder)
{
	for (size_t i = 1; i < builder->rows.len; i++)
		if (builder->rows.items[i].row.start < builder->rows.items[i - 1].row.start)
			return false;
	return true;
}

void lines_write(struct lines_builder *builder, const struct range_set *covered)
{
	struct index_writer *writer = builder->writer;
	index_add_vec(writer, SECTION_COVERED, &covered->ranges);
	index_add_vec(writer, SECTION_SCOPES, &builder->scopes);
	vec_free(&builder->scopes);
	if (!rows_ascend(builder))
		vec_sort(&builder->rows, compare_starts);
	index_add_section(writer, SECTION_ROWS, NULL, 0);
	struct index_row gap = { 0 };
	VEC_EACH(span, &builder->rows) {
		if (span->end <= gap.start)
			continue;
		if (span->row.start > gap.start)
			index_extend_section(writer, &gap, sizeof(gap));
		span->row.start = MAX(span->row.start, gap.start);
		index_extend_section(writer, &span->row, sizeof(span->row));
		gap.start = span->end;
	}
	index_extend_section(writer, &gap, sizeof(gap));
}

void lines_builder_drop(struct lines_builder *builder)
{
	intern_drop(&builder->string_hashes);
	vec_free(&builder->strings);
	vec_free(&builder->scopes);
	vec_free(&builder->rows);
	vec_free(&builder->line_spans);
	vec_free(&builder->scope_spans);
}
