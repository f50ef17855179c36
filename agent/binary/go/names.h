/* Go's functions, lines and inlined calls, from the table that stripping leaves in. */
#pragma once
#include "binary/elf/symbols.h"
#include "binary/lines/builder.h"

/* Returns whether the file has such a table. */
bool symbols_from_go(struct symbol_set *set, const struct elf_file *file);

/* Adds what the table knows of @wanted, and leaves in @rest the code that is not Go's. */
void lines_from_go(struct lines_builder *builder, const struct elf_file *file,
		   const struct range_set *wanted, struct range_set *rest);
