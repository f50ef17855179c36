#include "binary/dwarf/forms.h"

struct range_reader {
	const struct unit *unit;
	void (*visit)(void *context, uint64_t start, uint64_t end);
	void *context;
};

/* Entry @number of the unit's table in @section, which starts where the root's @base says. */
static uint64_t table_entry(const struct unit *unit, enum debug_section section, enum field base,
			    uint64_t number, size_t size)
{
	struct cursor entry = debug_section_at(&unit->file->sections, section,
					       die_value(&unit->root, base).number + number * size);
	return cursor_uint(&entry, size);
}

const char *value_string(const struct unit *unit, struct value value, enum debug_section home)
{
	const struct cursor *sections = unit->file->sections.bytes;
	const struct dwarf_file *alt = unit->file->alt;
	switch (value.form) {
	case DW_FORM_string:
		return string_in(sections[home], value.number);
	case DW_FORM_strp:
		return string_in(sections[DEBUG_STR], value.number);
	case DW_FORM_line_strp:
		return string_in(sections[DEBUG_LINE_STR], value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return alt ? string_in(alt->sections.bytes[DEBUG_STR], value.number) : "";
	case DW_FORM_strx:
	case DW_FORM_strx1:
	case DW_FORM_strx2:
	case DW_FORM_strx3:
	case DW_FORM_strx4:
		return string_in(sections[DEBUG_STR],
				 table_entry(unit, DEBUG_STR_OFFSETS, FIELD_STR_OFFSETS_BASE,
					     value.number, unit->encoding.offset_size));
	default:
		return "";
	}
}

static uint64_t numbered_address(const struct unit *unit, uint64_t number)
{
	return table_entry(unit, DEBUG_ADDR, FIELD_ADDR_BASE, number, unit->encoding.address_size);
}

static bool is_numbered_address(uint32_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t value_address(const struct unit *unit, struct value value)
{
	if (is_numbered_address(value.form))
		return numbered_address(unit, value.number);
	return value.form == DW_FORM_addr ? value.number : 0;
}

struct unit *value_target(struct unit *unit, struct value value, uint64_t *ret_offset)
{
	*ret_offset = value.number;
	switch (value.form) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		*ret_offset += unit->start;
		return unit;
	case DW_FORM_ref_addr:
		return unit_holding(unit->file, value.number);
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return unit_holding(unit->file->alt, value.number);
	default:
		return NULL;
	}
}

/* Linkers move dropped code to address 0 or 1, or to the very top, where it wraps. */
static void emit(const struct range_reader *reader, uint64_t start, uint64_t end)
{
	if (start > 1 && start < end)
		reader->visit(reader->context, start, end);
}

static void read_old_ranges(const struct range_reader *reader, uint64_t offset)
{
	const struct unit *unit = reader->unit;
	struct cursor list = debug_section_at(&unit->file->sections, DEBUG_RANGES, offset);
	size_t size = unit->encoding.address_size;
	bool is_dropped = false;
	for (uint64_t base = unit->base_address;;) {
		uint64_t start = cursor_uint(&list, size), end = cursor_uint(&list, size);
		if (!start && !end)
			return;
		if (start == UINT64_MAX >> (64 - 8 * size)) {
			base = end;
			is_dropped = base <= 1 || base >= UINT64_MAX - 1;
		} else if (!is_dropped) {
			emit(reader, base + start, base + end);
		}
	}
}

static void read_range_list(const struct range_reader *reader, uint64_t offset)
{
	const struct unit *unit = reader->unit;
	struct cursor list = debug_section_at(&unit->file->sections, DEBUG_RNGLISTS, offset);
	size_t size = unit->encoding.address_size;
	bool is_dropped = false;
	for (uint64_t base = unit->base_address, start;;) {
		uint8_t kind = cursor_u8(&list);
		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			base = kind == DW_RLE_base_address
				       ? cursor_uint(&list, size)
				       : numbered_address(unit, cursor_uleb128(&list));
			is_dropped = base <= 1 || base >= UINT64_MAX - 1;
			break;
		case DW_RLE_offset_pair:
			start = base + cursor_uleb128(&list);
			emit(reader, is_dropped ? 0 : start, base + cursor_uleb128(&list));
			break;
		case DW_RLE_startx_endx:
			start = numbered_address(unit, cursor_uleb128(&list));
			emit(reader, start, numbered_address(unit, cursor_uleb128(&list)));
			break;
		case DW_RLE_startx_length:
			start = numbered_address(unit, cursor_uleb128(&list));
			emit(reader, start, start + cursor_uleb128(&list));
			break;
		case DW_RLE_start_end:
			start = cursor_uint(&list, size);
			emit(reader, start, cursor_uint(&list, size));
			break;
		case DW_RLE_start_length:
			start = cursor_uint(&list, size);
			emit(reader, start, start + cursor_uleb128(&list));
			break;
		default:
			return;
		}
	}
}

void die_each_range(const struct unit *unit, const struct die *die,
		    void (*visit)(void *context, uint64_t start, uint64_t end), void *context)
{
	const struct range_reader reader = { unit, visit, context };
	struct value ranges = die_value(die, FIELD_RANGES), high = die_value(die, FIELD_HIGH_PC);
	if (ranges.form == DW_FORM_rnglistx) {
		read_range_list(&reader,
				die_value(&unit->root, FIELD_RNGLISTS_BASE).number +
					table_entry(unit, DEBUG_RNGLISTS, FIELD_RNGLISTS_BASE,
						    ranges.number, unit->encoding.offset_size));
	} else if (ranges.form && unit->encoding.version >= 5) {
		read_range_list(&reader, ranges.number);
	} else if (ranges.form) {
		read_old_ranges(&reader, ranges.number);
	} else if (high.form) {
		uint64_t start = value_address(unit, die_value(die, FIELD_LOW_PC));
		bool is_address = high.form == DW_FORM_addr || is_numbered_address(high.form);
		emit(&reader, start, is_address ? value_address(unit, high) : start + high.number);
	}
}
