/*
 * Lines and inlined calls from DWARF 2 to 5, for the indexer child. It reads only the units that
 * hold wanted code, one at a time, and keeps nothing of a unit but its rows.
 */
#pragma once
#include "binary/dwarf/sections.h"
#include "binary/library.h"
#include "binary/lines/builder.h"

struct dwarf_request {
	const struct elf_file *file, *alt_file; /* One that is all zeros is not there. */
	struct scratch *scratch;
	enum demangling demangling;
};

/* Returns the first damage that was skipped over, or an empty string. */
const char *lines_from_dwarf(struct lines_builder *builder, const struct dwarf_request *request,
			     const struct range_set *wanted);
