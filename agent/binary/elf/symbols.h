/* Gathers symbols from every source, and boils them down to one name for each byte of code. */
#pragma once
#include "base/vec.h"
#include "binary/elf/file.h"
#include "binary/index/writer.h"

#define MAX_SYMBOLS 4000000

/* Of two names for one address, the one that is more public wins. */
enum symbol_standing {
	STANDING_LABEL, /* Not known to be a function. */
	STANDING_LOCAL,
	STANDING_OLD_VERSION,
	STANDING_GLOBAL,
	STANDING_EXPORTED,
	STANDING_LANGUAGE, /* From a runtime's own table. */
};

struct symbol {
	uint64_t address;
	const char *name; /* Borrowed. */
	uint32_t size;
	uint8_t standing;
	bool size_is_limit; /* Its size is not known: it ends by then, or at the next symbol. */
};

struct symbol_set {
	VEC(struct symbol) symbols;
	VEC(char *) owned; /* Blocks that names point into. */
	bool overflowed;
};

struct symbol_table {
	VEC(struct index_symbol) symbols;
	bool has_mangled_names;
};

void symbol_set_add(struct symbol_set *set, struct symbol symbol);
/* Takes @block, and returns it. */
char *symbol_set_keep(struct symbol_set *set, char *block);
/* Sorts the symbols, keeps the best at each address, and settles their sizes. */
void symbol_set_settle(struct symbol_set *set);
/* Of a settled set: the symbol that starts at @address, or NULL. */
const struct symbol *symbol_set_find(const struct symbol_set *set, uint64_t address);
/* Writes the names of a settled set, and fills in @table for the caller to write. */
void symbol_set_write_names(const struct symbol_set *set, struct index_writer *writer,
			    struct symbol_table *table);
void symbol_set_drop(struct symbol_set *set);

/* Adds .symtab, .dynsym and MiniDebugInfo. Returns whether the file has a .symtab. */
bool symbols_from_elf(struct symbol_set *set, const struct elf_file *file);
/* Adds "NAME@plt" for each stub. Takes a settled set, and unsettles it. */
void symbols_from_plt(struct symbol_set *set, const struct elf_file *file);
