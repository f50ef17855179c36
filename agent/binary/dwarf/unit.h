/* The units of a file, and the entries (DIEs) of a unit. */
#pragma once
#include <dwarf.h>

#include "base/hashmap.h"
#include "base/vec.h"
#include "binary/dwarf/sections.h"

/* The attributes that we read. */
enum field {
	FIELD_NAME,
	FIELD_LINKAGE_NAME,
	FIELD_ORIGIN, /* DW_AT_abstract_origin */
	FIELD_SPECIFICATION,
	FIELD_DECL_LINE,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_STMT_LIST,
	FIELD_COMP_DIR,
	FIELD_LANGUAGE,
	FIELD_STR_OFFSETS_BASE,
	FIELD_ADDR_BASE,
	FIELD_RNGLISTS_BASE,
	NR_FIELDS,
};

/* As the file has it. A string that is kept in place is its offset among the bytes being read. */
struct value {
	uint64_t number;
	uint32_t form; /* Zero if the entry has no such attribute. */
};

struct die {
	uint64_t offset;
	uint32_t tag; /* Zero for the entry that ends a list of children. */
	bool has_children;
	uint32_t present; /* A bit for each field. */
	struct value values[NR_FIELDS];
};

static inline struct value die_value(const struct die *die, enum field field)
{
	return die->present >> field & 1 ? die->values[field] : (struct value){ 0 };
}

struct encoding {
	uint16_t version;
	uint8_t address_size, offset_size;
};

struct unit_span {
	uint64_t start, end;
	struct unit *open; /* NULL until it is asked for. */
};

struct dwarf_file {
	struct debug_sections sections;
	struct dwarf_file *alt; /* NULL in the alt file itself. */
	VEC(struct unit_span) units;
	VEC(struct unit_span *) opened;
	struct hashmap abbreviations; /* By offset: dwz lets units share them. */
	size_t memory;		      /* Roughly, of what dwarf_file_forget() frees. */
	bool is_damaged;
};

/* An entry that others are declared in. */
struct container {
	uint64_t start, end;
	uint32_t parent; /* Its number plus one. */
};

struct unit {
	struct dwarf_file *file;
	struct encoding encoding;
	struct abbreviations *abbreviations;
	uint64_t start;
	struct cursor
		children; /* Over the section up to the unit's end; at the root's first child. */
	struct die root;
	uint64_t base_address;
	bool has_containers;
	VEC(struct container) containers;
};

/* Lists the units, once `sections` is open. */
void dwarf_file_scan(struct dwarf_file *file);
/* Closes every unit. */
void dwarf_file_forget(struct dwarf_file *file);
void dwarf_file_drop(struct dwarf_file *file);

/* The unit that holds @offset of .debug_info; NULL if none does, or if it is damaged. */
struct unit *unit_holding(struct dwarf_file *file, uint64_t offset);

/* Reads the entry at @bytes and steps over it. Only entries that can hold code get their values. */
bool unit_next_die(struct unit *unit, struct cursor *bytes, struct die *ret);
/* Reads one entry with its values. */
bool unit_die_at(struct unit *unit, uint64_t offset, struct die *ret);

/* Steps over a unit, and returns a cursor that is past its version and ends where it does. */
struct cursor take_unit(struct cursor *section, struct encoding *encoding);
