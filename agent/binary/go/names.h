/* Go's functions, lines and inlined calls, from the table that stripping leaves in. */
#pragma once
#include "binary/elf/symbols.h"

/* Returns whether the file has such a table. */
bool symbols_from_go(struct symbol_set *set, const struct elf_file *file);
