/* How an attribute's value is stored, and what it refers to. */
#pragma once
#include "binary/dwarf/unit.h"

/* Reads a value of the form that @value has. An unknown form fails the cursor. */
static inline void read_value(struct cursor *bytes, struct encoding encoding, struct value *value)
{
	if (value->form == DW_FORM_indirect)
		value->form = cursor_uleb128(bytes);
	switch (value->form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		value->number = cursor_u8(bytes);
		return;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		value->number = cursor_u16(bytes);
		return;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		value->number = cursor_uint(bytes, 3);
		return;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		value->number = cursor_u32(bytes);
		return;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		value->number = cursor_u64(bytes);
		return;
	case DW_FORM_data16:
		cursor_take(bytes, 16);
		return;
	case DW_FORM_addr:
		value->number = cursor_uint(bytes, encoding.address_size);
		return;
	case DW_FORM_ref_addr:
		value->number = cursor_uint(bytes, encoding.version == 2 ? encoding.address_size
									 : encoding.offset_size);
		return;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		value->number = encoding.offset_size == 4 ? cursor_u32(bytes) : cursor_u64(bytes);
		return;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		value->number = cursor_uleb128(bytes);
		return;
	case DW_FORM_sdata:
		value->number = cursor_sleb128(bytes);
		return;
	case DW_FORM_string:
		value->number = bytes->at;
		cursor_string(bytes);
		return;
	case DW_FORM_block1:
		cursor_take(bytes, cursor_u8(bytes));
		return;
	case DW_FORM_block2:
		cursor_take(bytes, cursor_u16(bytes));
		return;
	case DW_FORM_block4:
		cursor_take(bytes, cursor_u32(bytes));
		return;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_take(bytes, cursor_uleb128(bytes));
		return;
	default:
		cursor_fail(bytes);
	}
}

/* Empty if it is no string. @home is the section that the value was read from. */
const char *value_string(const struct unit *unit, struct value value, enum debug_section home);
/* Zero if it is no address. */
uint64_t value_address(const struct unit *unit, struct value value);
/* The unit of the entry that @value refers to, or NULL. */
struct unit *value_target(struct unit *unit, struct value value, uint64_t *ret_offset);

/* Calls @visit for each range of the entry's code, but not for code that the linker dropped. */
void die_each_range(const struct unit *unit, const struct die *die,
		    void (*visit)(void *context, uint64_t start, uint64_t end), void *context);
