#pragma once
#include <elf.h>

#include "base/cursor.h"
#include "base/macros.h"

#define MAX_BUILD_ID_LEN 64 /* In bytes. A longer one is cut. */

/* The GNU build id among a run of ELF notes; no bytes if there is none. */
static inline struct cursor build_id_in(struct cursor notes, uint64_t alignment)
{
	size_t step = alignment == 8 ? 8 : 4;
	while (cursor_left(&notes)) {
		uint32_t name_len = cursor_u32(&notes), len = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, name_len);
		cursor_seek(&notes, roundup(notes.at, step));
		const uint8_t *id = cursor_take(&notes, len);
		if (id && type == NT_GNU_BUILD_ID && name_len == 4 && memcmp(name, "GNU", 4) == 0)
			return cursor_over(id, MIN(len, MAX_BUILD_ID_LEN));
		cursor_seek(&notes, roundup(notes.at, step));
	}
	return cursor_over(NULL, 0);
}
