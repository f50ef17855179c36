/* Reads another process's memory. That can block for good, so it is for worker threads. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cursor.h"

struct target_memory {
	pid_t pid; /* Zero once the process has gone. */
	/* Of the code at hand: struct piece_record, each with its bytes and padded to 8. */
	struct cursor pieces;
	int err; /* Of the last read of the process that failed. */
};

/* From the pieces, which show the moment of a sample, or else from the process. Zeros on failure.
 */
bool memory_read(struct target_memory *memory, uint64_t address, void *out, size_t size);

/* Each gives zero for what cannot be read. */
uint64_t memory_u64(struct target_memory *memory, uint64_t address);
uint32_t memory_u32(struct target_memory *memory, uint64_t address);
/* Up to a NUL, or as much as fits. Returns @out. */
char *memory_string(struct target_memory *memory, uint64_t address, char *out, size_t size);

/* The bytes of the first piece with @tag; none if it did not come. */
struct cursor memory_piece(const struct target_memory *memory, unsigned tag);

/* Whether @word is worth following in a search for an object. */
static inline bool memory_may_point(uint64_t word)
{
	return word % 8 == 0 && word >> 16 && !(word >> 48);
}
