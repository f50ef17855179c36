#include "binary/dwarf/dwarf.h"

#include "base/cleanup.h"
#include "binary/dwarf/forms.h"
#include "binary/dwarf/function_names.h"
#include "binary/dwarf/line_table.h"

/* Pages that were read count as our memory, so they are given back after about this many bytes. */
#define SHED_AFTER (2 * MIB)
#define BYTES_TOUCHED_BY_ROOT (64 * KIB)
#define BYTES_TOUCHED_BY_NAME (2 * KIB)
#define FORGET_AFTER MIB

struct dwarf_reader {
	struct lines_builder *builder;
	const struct range_set *wanted;
	struct dwarf_file file, alt;
	struct function_namer namer;
	struct intern claimed; /* Where the ranges of earlier units start. */
	uint64_t touched;
	/* Of the unit at hand. */
	struct range_set unit_wanted;
	VEC(uint32_t) enclosing; /* For each open entry, the scope that its children are in. */
};

static void dwarf_reader_drop(struct dwarf_reader *reader)
{
	vec_free(&reader->enclosing);
	vec_free(&reader->unit_wanted.ranges);
	intern_drop(&reader->claimed);
	function_namer_drop(&reader->namer);
	dwarf_file_drop(&reader->alt);
	dwarf_file_drop(&reader->file);
}

static void note_touched(struct dwarf_reader *reader, uint64_t bytes)
{
	reader->touched += bytes;
	if (reader->touched + reader->namer.nr_lookups * BYTES_TOUCHED_BY_NAME < SHED_AFTER)
		return;
	debug_sections_shed(&reader->file.sections);
	debug_sections_shed(&reader->alt.sections);
	reader->touched = reader->namer.nr_lookups = 0;
}

/* Every unit that had a copy of an inline function may point at the one that was kept. */
static void claim_range(void *context, uint64_t start, uint64_t end)
{
	struct dwarf_reader *reader = context;
	struct code_range range = lines_range(reader->builder, start, end);
	uint32_t nr_claimed = intern_count(&reader->claimed);
	if (range_set_overlaps(reader->wanted, range) &&
	    intern_add(&reader->claimed, &range.start, sizeof(range.start)) == nr_claimed)
		range_set_add_common(&reader->unit_wanted, reader->wanted, range);
}

static void add_scope_span(void *context, uint64_t start, uint64_t end)
{
	struct dwarf_reader *reader = context;
	struct lines_builder *builder = reader->builder;
	struct code_range range = lines_range(builder, start, end);
	if (range_set_overlaps(&reader->unit_wanted, range))
		vec_push(&builder->scope_spans, { range, builder->scopes.len + 1 });
}

/* Returns the new scope, or zero if the entry has no wanted code. */
static uint32_t add_scope(struct dwarf_reader *reader, struct line_table *lines,
			  const struct die *die, uint32_t parent)
{
	size_t nr_spans = reader->builder->scope_spans.len;
	die_each_range(lines->unit, die, add_scope_span, reader);
	if (reader->builder->scope_spans.len == nr_spans)
		return 0;
	struct function_name name = function_name_of(&reader->namer, lines->unit, die);
	struct value call_file = die_value(die, FIELD_CALL_FILE);
	struct index_scope scope = {
		.parent = parent,
		.name = name.name,
		.system_name = name.system_name,
		.call_file = call_file.form ? line_table_path(lines, call_file.number) : 0,
		.call_line = die_value(die, FIELD_CALL_LINE).number,
		.start_line = name.start_line,
	};
	return lines_add_scope(reader->builder, scope);
}

/* Nothing can be skipped: the code of a lambda may be described within any other function. */
static void read_scopes(struct dwarf_reader *reader, struct line_table *lines)
{
	struct unit *unit = lines->unit;
	reader->enclosing.len = 0;
	uint32_t current = 0;
	struct die die;
	for (struct cursor bytes = unit->children; unit_next_die(unit, &bytes, &die);) {
		uint32_t inner = current;
		if (die.tag == DW_TAG_subprogram)
			inner = add_scope(reader, lines, &die, 0);
		else if (die.tag == DW_TAG_inlined_subroutine && current)
			inner = add_scope(reader, lines, &die, current) ?: current;
		if (die.has_children) {
			vec_push(&reader->enclosing, current);
			current = inner;
		} else if (!die.tag && reader->enclosing.len) {
			current = reader->enclosing.items[--reader->enclosing.len];
		}
		note_touched(reader, bytes.at - die.offset);
	}
}

static bool has_namespaces(uint64_t language)
{
	const uint64_t cpp_17 = 0x2a, cpp_20 = 0x2b; /* Older <dwarf.h> lack them. */
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == cpp_17 || language == cpp_20 || language == DW_LANG_Rust;
}

static void read_unit(struct dwarf_reader *reader, struct unit *unit)
{
	if (unit->root.tag != DW_TAG_compile_unit && unit->root.tag != DW_TAG_skeleton_unit)
		return;
	reader->unit_wanted.ranges.len = 0;
	die_each_range(unit, &unit->root, claim_range, reader);
	if (!reader->unit_wanted.ranges.len)
		return;
	range_set_settle(&reader->unit_wanted);
	reader->namer.qualifies = has_namespaces(die_value(&unit->root, FIELD_LANGUAGE).number);

	CLEANUP(line_table_drop) struct line_table lines;
	line_table_open(unit, reader->builder, &lines);
	line_table_run(&lines, &reader->unit_wanted);
	note_touched(reader, cursor_left(&lines.program));
	read_scopes(reader, &lines);
	lines_flush(reader->builder, &reader->unit_wanted);
}

const char *lines_from_dwarf(struct lines_builder *builder, const struct dwarf_request *request,
			     const struct range_set *wanted)
{
	CLEANUP(dwarf_reader_drop)
	struct dwarf_reader reader = { builder, wanted, .namer = { builder, request->demangling } };
	reader.file.alt = &reader.alt;
	bool unpacked = debug_sections_open(request->file, request->scratch, &reader.file.sections);
	unpacked &= debug_sections_open(request->alt_file, request->scratch, &reader.alt.sections);
	dwarf_file_scan(&reader.file);
	dwarf_file_scan(&reader.alt);
	VEC_EACH(span, &reader.file.units) {
		struct unit *unit = unit_holding(&reader.file, span->start);
		if (unit)
			read_unit(&reader, unit);
		note_touched(&reader, BYTES_TOUCHED_BY_ROOT);
		if (reader.file.memory + reader.alt.memory + intern_memory(&reader.namer.origins) >
		    FORGET_AFTER) {
			dwarf_file_forget(&reader.file);
			dwarf_file_forget(&reader.alt);
			function_namer_forget(&reader.namer);
		}
	}
	if (!unpacked)
		return "a compressed debug section is damaged";
	return reader.file.is_damaged || reader.alt.is_damaged ? "its DWARF is damaged" : "";
}
