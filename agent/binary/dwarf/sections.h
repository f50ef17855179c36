/* The DWARF sections of one file, unpacked if they are compressed. */
#pragma once
#include "binary/elf/file.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	NR_DEBUG_SECTIONS,
};

struct debug_sections {
	const struct elf_file *file;
	struct cursor bytes[NR_DEBUG_SECTIONS];
	enum {
		HELD_IN_FILE,
		HELD_ON_HEAP,
		HELD_IN_SCRATCH
	} held[NR_DEBUG_SECTIONS];
};

/* A file for sections that are too large to unpack on the heap. */
struct scratch {
	int fd;
	uint64_t max_size;
	bool is_full; /* A section was left out for want of room. */
};

/* Large sections are unpacked onto the end of @scratch. False if one had to be left out. */
bool debug_sections_open(const struct elf_file *file, struct scratch *scratch,
			 struct debug_sections *ret);
/* Gives back the memory of pages that can be read again. */
void debug_sections_shed(const struct debug_sections *sections);
void debug_sections_drop(struct debug_sections *sections);

static inline struct cursor debug_section_at(const struct debug_sections *sections,
					     enum debug_section which, uint64_t offset)
{
	struct cursor bytes = sections->bytes[which];
	cursor_seek(&bytes, offset);
	return bytes;
}
