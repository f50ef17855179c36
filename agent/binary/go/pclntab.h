/*
 * Reads the table that Go 1.18 and later keep in every binary, stripped or not. It parses foreign
 * bytes: for the indexer child only. Addresses are ELF addresses; strings are borrowed from the
 * Elf.
 */
#pragma once
#include "binary/unwind/image.h"

struct pclntab {
	struct image image;
	bool has_start_lines; /* Go 1.20 and later, whose inline records are laid out anew too. */
	unsigned pc_quantum;
	uint32_t nr_functions;
	uint64_t text_start;
	uint64_t funcdata_start; /* go:func.*; zero if the runtime's module record was not found. */
	struct cursor names, units, files, pc_values, functions;
};

enum {
	GO_FLAG_WRITES_SP = 2,
	GO_FLAG_ASSEMBLY = 4
};
enum {
	GO_PCDATA_INLINE_INDEX = 2
};
enum {
	GO_FUNCDATA_INLINE_TREE = 3
};

struct go_function {
	uint64_t start, end; /* The end includes the padding up to the next function. */
	const char *name;
	uint32_t start_line; /* Zero before Go 1.20. */
	uint32_t unit;
	uint8_t flags;
	/* For pclntab_values(); zero where there is none. */
	uint32_t sp_table, file_table, line_table;
	struct cursor pcdata, funcdata;
};

/* False if @elf holds no table that can be read. There is nothing to release. */
bool pclntab_open(Elf *elf, struct pclntab *ret);

/* Functions ascend with @index, unless the table is damaged. False for a damaged one. */
bool pclntab_function(const struct pclntab *table, uint32_t index, struct go_function *ret);

/* Both are empty when unknown. @number is a value of the function's file table. */
const char *pclntab_name(const struct pclntab *table, uint32_t offset);
const char *pclntab_file(const struct pclntab *table, const struct go_function *function,
			 int32_t number);

/* A table for pclntab_values(), or zero. */
uint32_t pclntab_pcdata(const struct go_function *function, unsigned index);
/* From the data's start to the end of its segment; a failed cursor if there is none. */
struct cursor pclntab_funcdata(const struct pclntab *table, const struct go_function *function,
			       unsigned index);

/* After each successful go_values_next(), `value` holds from `start` up to `end`. */
struct go_values {
	uint64_t start, end;
	int32_t value;
	struct cursor bytes;
	uint64_t limit;
	unsigned pc_quantum;
};

struct go_values pclntab_values(const struct pclntab *table, const struct go_function *function,
				uint32_t values);
/* Every step moves forward, and none leaves the function. */
bool go_values_next(struct go_values *values);
