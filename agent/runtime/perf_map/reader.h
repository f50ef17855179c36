/* Follows one perf map as it grows, is cut short or is rewritten. It blocks: for worker threads. */
#pragma once
#include "base/buffer.h"
#include "runtime/perf_map/entries.h"

#define PERF_MAP_MAX_ENTRIES 262144
/* Of more than this that is unread, only the end is read. */
#define PERF_MAP_MAX_READ (64 * MIB)
#define PERF_MAP_MAX_LINE 2048

struct perf_reader {
	int fd;
	struct perf_entries entries;
	size_t max_entries;
	bool has_left_out; /* A limit has cost some entries. */
	/* Grows with each byte read, also from one file to the next; it starts at 1. */
	uint64_t version;

	uint64_t first, next; /* In the file: an entry's place 0, and what is unread. */
	bool is_within_line;  /* At `next`, the rest of a line is to be passed over. */
	uint64_t check;	      /* Of some of the bytes that have been read. */
};

#define PERF_READER_NONE \
	((struct perf_reader){ .fd = -1, .max_entries = PERF_MAP_MAX_ENTRIES, .version = 1 })

/* Takes @fd, in place of any file before. */
void perf_reader_open(struct perf_reader *reader, int fd);
void perf_reader_drop(struct perf_reader *reader);

/* Reads the whole lines that are new. */
void perf_reader_follow(struct perf_reader *reader);

/* Appends the name that @address had at @version, or has now if that is 0. */
bool perf_reader_name(const struct perf_reader *reader, uint64_t address, uint64_t version,
		      struct buffer *out);
