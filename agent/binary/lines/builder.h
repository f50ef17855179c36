/* Turns what DWARF or Go's table says of lines and inlined calls into an index's rows. */
#pragma once
#include "base/intern.h"
#include "binary/index/writer.h"
#include "binary/lines/ranges.h"

struct line_span {
	struct code_range range;
	string_ref file;
	uint32_t line;
};

struct scope_span {
	struct code_range range;
	uint32_t scope;
};

struct row_span {
	struct index_row row;
	uint32_t end;
};

struct lines_builder {
	struct index_writer *writer;
	uint64_t code_base;
	struct intern string_hashes;
	VEC(string_ref) strings; /* By the number of their hash. */
	VEC(struct index_scope) scopes;
	VEC(struct row_span) rows;
	/* Of the unit or function at hand, in any order. Where scopes overlap, the later wins. */
	VEC(struct line_span) line_spans;
	VEC(struct scope_span) scope_spans;
};

/* Addresses as rows count them; empty if they are out of reach. */
static inline struct code_range lines_range(const struct lines_builder *builder, uint64_t start,
					    uint64_t end)
{
	if (start < builder->code_base || end <= start || end - builder->code_base > UINT32_MAX)
		return (struct code_range){ 0 };
	return (struct code_range){ start - builder->code_base, end - builder->code_base };
}

/* Writes each text once. */
string_ref lines_string(struct lines_builder *builder, const char *text);
/* Returns its number. A parent must come before its children. */
uint32_t lines_add_scope(struct lines_builder *builder, struct index_scope scope);
/* Makes rows of the spans where they lie in @wanted, and clears the spans. */
void lines_flush(struct lines_builder *builder, const struct range_set *wanted);
void lines_write(struct lines_builder *builder, const struct range_set *covered);
void lines_builder_drop(struct lines_builder *builder);
