#include "binary/clues/clues.h"

#define MAX_CLUES 4096
#define MAX_SEGMENTS 1024

static void (*const inspectors[])(struct inspection *inspection) = {
	inspect_go_labels, inspect_python, inspect_v8, inspect_hotspot, inspect_ruby,
};

void inspect_file(struct inspection *inspection)
{
	if (inspection->file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	for (size_t i = 0; i < ARRAY_LEN(inspectors); i++)
		inspectors[i](inspection);
}

void inspection_add(struct inspection *inspection, const char *name, uint64_t value)
{
	if (inspection->clues.len < MAX_CLUES)
		vec_push(&inspection->clues, { value, index_add_string(inspection->writer, name) });
}

struct visitor {
	bool (*visit)(void *context, const char *name, const GElf_Sym *symbol);
	void *context;
};

static bool visit_table(const struct elf_file *file, uint32_t type, struct visitor visitor)
{
	struct elf_section table = { 0 }, names;
	while (table.header.sh_type != type)
		if (!elf_section_next(file, &table))
			return true;
	if (!elf_section_numbered(file, table.header.sh_link, &names))
		return true;
	for (const uint8_t *bytes; (bytes = cursor_take(&table.bytes, sizeof(GElf_Sym)));) {
		GElf_Sym symbol;
		memcpy(&symbol, bytes, sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF &&
		    !visitor.visit(visitor.context, string_in(names.bytes, symbol.st_name),
				   &symbol))
			return false;
	}
	return true;
}

void inspection_each_symbol(const struct inspection *inspection, bool exported_only,
			    bool (*visit)(void *context, const char *name, const GElf_Sym *symbol),
			    void *context)
{
	struct visitor visitor = { visit, context };
	if (visit_table(inspection->file, SHT_DYNSYM, visitor) && !exported_only)
		visit_table(inspection->file, SHT_SYMTAB, visitor);
}

struct symbol_search {
	const char *name;
	GElf_Sym found;
};

static bool differs(void *context, const char *name, const GElf_Sym *symbol)
{
	struct symbol_search *search = context;
	if (strcmp(name, search->name) != 0)
		return true;
	search->found = *symbol;
	return false;
}

GElf_Sym inspection_symbol(const struct inspection *inspection, const char *name)
{
	struct symbol_search search = { name };
	inspection_each_symbol(inspection, false, differs, &search);
	return search.found;
}

GElf_Sym inspection_export(const struct inspection *inspection, const char *name)
{
	struct symbol_search search = { name };
	inspection_each_symbol(inspection, true, differs, &search);
	return search.found;
}

struct cursor inspection_bytes(const struct inspection *inspection, uint64_t address)
{
	GElf_Phdr header;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(inspection->file->elf, i, &header); i++) {
		uint64_t within = address - header.p_vaddr;
		if (header.p_type == PT_LOAD && within < header.p_filesz)
			return elf_file_slice(inspection->file, header.p_offset + within,
					      header.p_filesz - within);
	}
	return cursor_over(NULL, 0);
}
