#include "binary/dwarf/unit.h"

#include "base/cleanup.h"
#include "binary/dwarf/forms.h"

struct attribute {
	int64_t constant; /* For DW_FORM_implicit_const. */
	uint16_t form;
	uint8_t field; /* NR_FIELDS if we have no use for it. */
};

struct abbreviation {
	uint64_t code;
	uint32_t tag, first_attribute, nr_attributes;
	bool has_children;
};

/* Read only as far as needed, since most units are opened for their root alone. */
struct abbreviations {
	struct cursor rest;
	VEC(struct abbreviation) known;
	VEC(struct attribute) attributes;
};

static enum field field_of(uint64_t attribute)
{
	static const struct {
		uint16_t attribute;
		enum field field;
	} fields[] = {
		{ DW_AT_name, FIELD_NAME },
		{ DW_AT_decl_line, FIELD_DECL_LINE },
		{ DW_AT_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_MIPS_linkage_name, FIELD_LINKAGE_NAME },
		{ DW_AT_abstract_origin, FIELD_ORIGIN },
		{ DW_AT_specification, FIELD_SPECIFICATION },
		{ DW_AT_low_pc, FIELD_LOW_PC },
		{ DW_AT_high_pc, FIELD_HIGH_PC },
		{ DW_AT_ranges, FIELD_RANGES },
		{ DW_AT_call_file, FIELD_CALL_FILE },
		{ DW_AT_call_line, FIELD_CALL_LINE },
		{ DW_AT_stmt_list, FIELD_STMT_LIST },
		{ DW_AT_comp_dir, FIELD_COMP_DIR },
		{ DW_AT_language, FIELD_LANGUAGE },
		{ DW_AT_str_offsets_base, FIELD_STR_OFFSETS_BASE },
		{ DW_AT_addr_base, FIELD_ADDR_BASE },
		{ DW_AT_GNU_addr_base, FIELD_ADDR_BASE },
		{ DW_AT_rnglists_base, FIELD_RNGLISTS_BASE },
	};
	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		if (fields[i].attribute == attribute)
			return fields[i].field;
	return NR_FIELDS;
}

static bool read_abbreviation(struct dwarf_file *file, struct abbreviations *table)
{
	struct cursor *bytes = &table->rest;
	struct abbreviation next = { cursor_uleb128(bytes),
				     .first_attribute = table->attributes.len };
	if (!next.code)
		cursor_fail(bytes);
	next.tag = cursor_uleb128(bytes);
	next.has_children = cursor_u8(bytes);
	for (;; next.nr_attributes++) {
		uint64_t name = cursor_uleb128(bytes), form = cursor_uleb128(bytes);
		if (!form)
			break;
		int64_t constant = form == DW_FORM_implicit_const ? cursor_sleb128(bytes) : 0;
		vec_push(&table->attributes, { constant, MIN(form, UINT16_MAX), field_of(name) });
	}
	if (bytes->failed || !next.tag)
		return false;
	file->memory += sizeof(next) + next.nr_attributes * sizeof(struct attribute);
	vec_push(&table->known, next);
	return true;
}

static const struct abbreviation *find_abbreviation(struct unit *unit, uint64_t code)
{
	/* Compilers number them from one. */
	struct abbreviations *table = unit->abbreviations;
	if (code - 1 < table->known.len && table->known.items[code - 1].code == code)
		return &table->known.items[code - 1];
	for (size_t i = 0; i < table->known.len || read_abbreviation(unit->file, table); i++)
		if (table->known.items[i].code == code)
			return &table->known.items[i];
	return NULL;
}

static bool read_die(struct unit *unit, struct cursor *bytes, bool always_keep, struct die *die)
{
	die->offset = bytes->at;
	die->tag = die->present = die->has_children = 0;
	uint64_t code = cursor_uleb128(bytes);
	if (!code)
		return !bytes->failed;
	const struct abbreviation *abbreviation = find_abbreviation(unit, code);
	if (!abbreviation) {
		unit->file->is_damaged = true;
		return false;
	}
	die->tag = abbreviation->tag;
	die->has_children = abbreviation->has_children;
	bool keep = always_keep || die->tag == DW_TAG_subprogram ||
		    die->tag == DW_TAG_inlined_subroutine;
	for (uint32_t i = 0; i < abbreviation->nr_attributes; i++) {
		const struct attribute *attribute =
			&unit->abbreviations->attributes.items[abbreviation->first_attribute + i];
		struct value value = { attribute->constant, attribute->form };
		read_value(bytes, unit->encoding, &value);
		if (keep && attribute->field < NR_FIELDS) {
			die->values[attribute->field] = value;
			die->present |= 1U << attribute->field;
		}
	}
	unit->file->is_damaged |= bytes->failed;
	return !bytes->failed;
}

bool unit_next_die(struct unit *unit, struct cursor *bytes, struct die *ret)
{
	return cursor_left(bytes) && read_die(unit, bytes, false, ret);
}

bool unit_die_at(struct unit *unit, uint64_t offset, struct die *ret)
{
	struct cursor bytes = unit->children;
	cursor_seek(&bytes, offset);
	return read_die(unit, &bytes, true, ret) && ret->tag;
}

struct cursor take_unit(struct cursor *section, struct encoding *encoding)
{
	uint64_t len = cursor_u32(section);
	encoding->offset_size = len == UINT32_MAX ? 8 : 4;
	if (len == UINT32_MAX)
		len = cursor_u64(section);
	struct cursor unit = *section;
	if (!cursor_take(section, len))
		return *section;
	unit.len = section->at;
	encoding->version = cursor_u16(&unit);
	return unit;
}

void dwarf_file_scan(struct dwarf_file *file)
{
	file->abbreviations = HASHMAP_OF(uint64_t);
	struct cursor info = file->sections.bytes[DEBUG_INFO];
	while (cursor_left(&info)) {
		uint64_t start = info.at;
		struct encoding encoding;
		if (take_unit(&info, &encoding).failed) {
			file->is_damaged |= info.failed;
			continue;
		}
		vec_push(&file->units, { start, info.at });
		if (file->units.len % 64 == 0)
			debug_sections_shed(&file->sections);
	}
}

static struct abbreviations *abbreviations_at(struct dwarf_file *file, uint64_t offset)
{
	struct abbreviations *table = hashmap_get(&file->abbreviations, &offset);
	if (!table) {
		table = NEW(struct abbreviations);
		table->rest = debug_section_at(&file->sections, DEBUG_ABBREV, offset);
		hashmap_put(&file->abbreviations, &offset, table);
	}
	return table;
}

static bool read_header(struct unit *unit)
{
	struct encoding *encoding = &unit->encoding;
	struct cursor section = debug_section_at(&unit->file->sections, DEBUG_INFO, unit->start);
	struct cursor *bytes = &unit->children;
	*bytes = take_unit(&section, encoding);
	uint8_t kind = DW_UT_compile;
	if (encoding->version >= 5) {
		kind = cursor_u8(bytes);
		encoding->address_size = cursor_u8(bytes);
	}
	unit->abbreviations =
		abbreviations_at(unit->file, cursor_uint(bytes, encoding->offset_size));
	if (encoding->version < 5)
		encoding->address_size = cursor_u8(bytes);
	if (kind == DW_UT_skeleton || kind == DW_UT_split_compile)
		cursor_take(bytes, 8);
	if (kind == DW_UT_type || kind == DW_UT_split_type)
		cursor_take(bytes, 8 + encoding->offset_size);
	return encoding->version >= 2 && encoding->version <= 5 &&
	       (encoding->address_size == 4 || encoding->address_size == 8) &&
	       read_die(unit, bytes, true, &unit->root);
}

static int compare_offset(const void *offset, const void *item)
{
	const struct unit_span *span = item;
	return (*(const uint64_t *)offset >= span->end) - (*(const uint64_t *)offset < span->start);
}

struct unit *unit_holding(struct dwarf_file *file, uint64_t offset)
{
	if (!file || !file->units.len)
		return NULL;
	struct unit_span *span =
		bsearch(&offset, file->units.items, file->units.len, sizeof(*span), compare_offset);
	if (!span || span->open)
		return span ? span->open : NULL;
	struct unit unit = { file, .start = span->start };
	if (!read_header(&unit)) {
		file->is_damaged = true;
		return NULL;
	}
	unit.base_address = value_address(&unit, die_value(&unit.root, FIELD_LOW_PC));
	file->memory += sizeof(unit);
	vec_push(&file->opened, span);
	return span->open = must_copy(&unit, sizeof(unit));
}

void dwarf_file_forget(struct dwarf_file *file)
{
	VEC_EACH(span, &file->opened) {
		vec_free(&(*span)->open->containers);
		free(MOVE((*span)->open));
	}
	file->opened.len = 0;
	struct abbreviations *table;
	HASHMAP_EACH(table, &file->abbreviations) {
		vec_free(&table->known);
		vec_free(&table->attributes);
		free(table);
	}
	hashmap_drop(&file->abbreviations);
	file->memory = 0;
}

void dwarf_file_drop(struct dwarf_file *file)
{
	dwarf_file_forget(file);
	vec_free(&file->opened);
	vec_free(&file->units);
	debug_sections_drop(&file->sections);
}
