#include "binary/go/names.h"

#include "binary/go/pclntab.h"

bool symbols_from_go(struct symbol_set *set, const struct elf_file *file)
{
	struct pclntab table;
	if (!pclntab_open(file->elf, &table))
		return false;
	for (uint32_t i = 0; i < table.nr_functions && !set->overflowed; i++) {
		struct go_function function;
		if (pclntab_function(&table, i, &function))
			symbol_set_add(set, (struct symbol){ function.start, function.name,
							     function.end - function.start,
							     STANDING_LANGUAGE });
	}
	return true;
}
