/* A unit's line table: its files, and the program that gives each address a line. */
#pragma once
#include "binary/dwarf/unit.h"
#include "binary/lines/builder.h"

struct source_file {
	const char *name;
	uint64_t folder;
	string_ref path; /* Zero until it is asked for. */
};

struct source_files {
	VEC(struct source_file) list;
};

struct line_table {
	struct unit *unit;
	struct lines_builder *builder;
	struct source_files folders, files;
	struct cursor program, operand_counts;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
};

/* A unit with no table, or a damaged one, gets an empty table. */
void line_table_open(struct unit *unit, struct lines_builder *builder, struct line_table *ret);
string_ref line_table_path(struct line_table *table, uint64_t number);
/* Gives the builder the lines that overlap @wanted. */
void line_table_run(struct line_table *table, const struct range_set *wanted);
void line_table_drop(struct line_table *table);
