/*
 * Named values that the indexer child finds in a file for the agent: where a runtime's variables
 * are, its version, its constants. A new kind of file is an inspector and a row in clues.c.
 */
#pragma once
#include "binary/elf/symbols.h"
#include "binary/unwind/table.h"
#include "bpf/runtimes/info.h"

struct inspection {
	const struct elf_file *file;
	const struct unwind_table *unwind;
	struct index_writer *writer;
	enum runtime_kind runtime; /* An inspector sets it if the file is a runtime. */
	bool has_go_labels;
	VEC(struct index_clue) clues;
};

void inspect_file(struct inspection *inspection);

void inspection_add(struct inspection *inspection, const char *name, uint64_t value);
/* The defined symbols of .dynsym, then those of .symtab, until @visit returns false. */
void inspection_each_symbol(const struct inspection *inspection, bool exported_only,
			    bool (*visit)(void *context, const char *name, const GElf_Sym *symbol),
			    void *context);
/* A defined symbol of either table. Its st_value is 0 if there is none. */
GElf_Sym inspection_symbol(const struct inspection *inspection, const char *name);
/* The same from .dynsym alone, which is quick enough to ask of every file. */
GElf_Sym inspection_export(const struct inspection *inspection, const char *name);
/* What the file has at an ELF address, up to the end of its segment. */
struct cursor inspection_bytes(const struct inspection *inspection, uint64_t address);

void inspect_go_labels(struct inspection *inspection);
void inspect_python(struct inspection *inspection);
void inspect_hotspot(struct inspection *inspection);
void inspect_v8(struct inspection *inspection);
void inspect_ruby(struct inspection *inspection);
