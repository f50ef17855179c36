/* What is known of a binary's names beyond its first index. */
#pragma once
#include "binary/binary.h"
#include "binary/naming/parts.h"
#include "binary/naming/sources.h"

/* An errand works on a copy, which then takes the place of the binary's. */
struct findings {
	struct cached_index *debug; /* The debug file's index. */
	struct cached_index *demangled, *debug_demangled;
	struct foreign_file files[NR_SOURCES]; /* All closed. */
	bool has_lines, lacks_alt_file, cannot_demangle;
	struct line_parts lines;
};

struct offsets {
	VEC(uint64_t) list;
};

struct naming {
	struct findings findings;
	struct offsets wanted;
	uint64_t next_search_ns;   /* When to look for debug files again. Zero at first. */
	uint64_t resting_until_ns; /* After a failure. */
	unsigned nr_failures;
	bool is_queued; /* In the library's `wanting`. */
	bool is_due;	/* It is to be fetched as soon as it can be. */
	bool is_busy, is_stuck, is_downloading;
	bool has_complained;
};

void naming_free(struct naming *naming);
void naming_trim(struct naming *naming);
/* Call when a binary has become ready, and when a debug file may have arrived for it. */
void naming_begin(struct binary *binary);
void naming_search_again(struct binary *binary);

/* Where rows would have @offset. False if it is not code that they can cover. */
bool place_of(const struct index *index, uint64_t offset, uint32_t *ret);

void findings_drop(struct findings *findings);
