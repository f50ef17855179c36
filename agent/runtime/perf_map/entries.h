/* The entries of a perf map, as places in its file. Names stay there, so an entry takes 16 bytes.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/vec.h"

struct perf_line {
	uint64_t start;
	uint32_t size;
	struct cursor name;
};

/* "START SIZE NAME" in hexadecimal, with or without 0x. @text has no line feed. */
bool perf_line_parse(struct cursor text, struct perf_line *ret);

struct perf_entry {
	uint64_t start;
	uint32_t size;
	uint32_t place; /* Of its line; a newer entry has a higher one. */
};

typedef VEC(struct perf_entry) perf_entry_list;

/* All zeros is empty. */
struct perf_entries {
	perf_entry_list settled; /* Ascending and apart: what no newer one covers. */
	perf_entry_list recent;	 /* As they came, so that what they replace can still be found. */
};

void perf_entries_drop(struct perf_entries *entries);

/* Each must be newer than the last. Returns false if old ones had to go, to keep within @limit. */
bool perf_entries_add(struct perf_entries *entries, struct perf_entry entry, size_t limit);
/* Call after adding. Keeps lookups quick, and returns as above. */
bool perf_entries_tidy(struct perf_entries *entries, size_t limit);

/* The newest for @address among those whose place is below @before, else the next one; or NULL. */
const struct perf_entry *perf_entries_find(const struct perf_entries *entries, uint64_t address,
					   uint64_t before);
