/* A foreign ELF file, for the indexer child. */
#pragma once
#include <gelf.h>
#include <stdbool.h>

#include "base/cursor.h"

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	struct cursor bytes;
	bool is_mapped;
};

struct elf_section {
	Elf_Scn *handle; /* NULL before the first. */
	GElf_Shdr header;
	const char *name;
	struct cursor bytes; /* As they are in the file; none if they lie outside it. */
};

/* Both return NULL, or what is wrong. Drop the file either way. The second borrows @bytes. */
const char *elf_file_open(int fd, struct elf_file *ret);
const char *elf_file_over(void *bytes, size_t len, struct elf_file *ret);
void elf_file_drop(struct elf_file *file);

/* Gives back the memory of the pages that were read. Pointers into them stay good. */
void elf_file_shed(const struct elf_file *file);

/* Up to @len bytes; none if @offset is past the end. */
struct cursor elf_file_slice(const struct elf_file *file, uint64_t offset, uint64_t len);

bool elf_section_next(const struct elf_file *file, struct elf_section *section);
bool elf_section_numbered(const struct elf_file *file, size_t number, struct elf_section *ret);
/* Only a section that has bytes in the file. */
bool elf_section_named(const struct elf_file *file, const char *name, struct elf_section *ret);

/* The string at @offset of a table of strings; empty if it is not all there. */
const char *string_in(struct cursor table, uint64_t offset);
