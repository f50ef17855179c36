/*
 * An index is what the indexer child makes of a foreign file: a header, then sections, each an
 * array of one type. Any section may be empty. Numbers are in the host's byte order.
 */
#pragma once
#include <stdint.h>

#define INDEX_MAGIC "wickidx"
#define INDEX_VERSION 5
#define INDEX_ALIGNMENT 16
#define MAX_NAME_LEN 4096 /* Longer names and paths are cut. */

/* An offset into SECTION_STRINGS. Zero is the empty string. */
typedef uint32_t string_ref;

enum section_id {
	SECTION_STRINGS,
	/* Of an ELF file or the kernel. */
	SECTION_FACTS,	      /* One struct index_facts. */
	SECTION_SEGMENTS,     /* struct index_segment, ascending by offset. */
	SECTION_SYMBOLS,      /* struct index_symbol, ascending and apart. */
	SECTION_FUNCTIONS,    /* struct function_extent */
	SECTION_CHUNK_STARTS, /* As in struct unwind_table. */
	SECTION_CELLS,
	SECTION_CLUES, /* struct index_clue */
	/* Of another index: a string_ref for each of its symbols, zero where the raw name serves.
	 */
	SECTION_DEMANGLED,
	/* Of some of a file's code. */
	SECTION_COVERED, /* struct code_range, ascending and apart: what was read. */
	SECTION_ROWS,	 /* struct index_row, ascending. */
	SECTION_SCOPES,	 /* struct index_scope */
	/* Of a file's allocator. */
	SECTION_PROBES, /* struct allocator_probe */
	NR_SECTIONS,
};

struct index_header {
	char magic[8];
	uint32_t version, nr_sections;
	struct {
		uint64_t offset, size;
	} sections[NR_SECTIONS];
};

enum {
	HAS_SYMTAB = 1,
	HAS_DWARF = 2,
	HAS_GO_TABLES = 4,
	HAS_MANGLED_NAMES = 8,
};

struct index_facts {
	uint64_t code_base; /* The lowest address of code. Rows and code ranges count from it. */
	uint32_t flags;
	string_ref build_id; /* In hex, like the next. */
	string_ref alt_build_id;
	string_ref alt_path; /* Of the file in which dwz put the DWARF that several files share. */
	string_ref debug_link;
	uint32_t debug_link_crc;
	string_ref problem; /* What was left out, and why. */
	uint32_t runtime;   /* enum runtime_kind */
	uint32_t has_go_labels, unused;
};

struct index_clue {
	uint64_t value;
	string_ref name;
	uint32_t unused;
};

/* For the kernel, a module: its offset is where it is loaded, and its address is zero. */
struct index_segment {
	uint64_t offset, size, address;
	string_ref name, build_id;
};

struct index_symbol {
	uint64_t address;
	uint32_t size;
	string_ref name;
};

struct code_range {
	uint32_t start, end;
};

/* Holds up to the next row. Scopes count from 1 here and below, and 0 means none. */
struct index_row {
	uint32_t start, scope;
	string_ref file;
	uint32_t line;
};

/* A function, or one inlined call of it within @parent. */
struct index_scope {
	uint32_t parent;
	string_ref name, system_name, call_file;
	uint32_t call_line, start_line;
};
