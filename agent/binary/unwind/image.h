/* An ELF file as its loader sees it: bytes by address. Every cursor stays inside the file. */
#pragma once
#include <gelf.h>
#include <stdbool.h>

#include "base/cursor.h"

#define IMAGE_MAX_SEGMENTS 64

/* The part of a loaded segment that the file holds. */
struct image_segment {
	uint64_t address, offset, size;
	bool executable, writable;
};

struct image {
	Elf *elf;
	const uint8_t *bytes;
	size_t size;
	GElf_Ehdr header;
	unsigned pointer_size;
	struct image_segment segments[IMAGE_MAX_SEGMENTS];
	size_t nr_segments;
	/* Zero where the file has none. */
	uint64_t dynamic, eh_frame_header;
	bool has_interpreter;
};

/* Borrows from @elf, which is best mapped (ELF_C_READ_MMAP). False unless little-endian ELF. */
bool image_open(Elf *elf, struct image *ret);

/* From @address to the end of its segment; a failed cursor if the file has no such byte. */
struct cursor image_at(const struct image *image, uint64_t address);
/* False unless @size bytes at @address are all code within the file's first 4 GiB. */
bool image_code_offset(const struct image *image, uint64_t address, uint64_t size, uint32_t *ret);

/* NULL if no section of that name has contents. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *ret_header);
struct cursor image_section_bytes(const struct image *image, const GElf_Shdr *header);

/* The first value with @tag in the dynamic segment; zero if there is none. */
uint64_t image_dynamic_value(const struct image *image, uint64_t tag);
