/* Numbers distinct byte strings 0, 1, 2... All zeros is an empty table. It holds up to 32 GiB. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/slots.h"
#include "base/vec.h"

#define INTERN_BATCH 32

struct intern_entry {
	uint32_t word_offset, len, hash;
};

struct intern {
	struct buffer bytes;
	VEC(struct intern_entry) entries;
	struct slots slots;
};

/* @bytes must not point into @table. */
uint32_t intern_add(struct intern *table, const void *bytes, size_t len);
/* The same for up to INTERN_BATCH keys that lie end to end. In a large table that is faster, since
 * their misses in the cache overlap. */
void intern_add_batch(struct intern *table, const void *bytes, const size_t *lens, size_t count,
		      uint32_t *ret_ids);
bool intern_find(const struct intern *table, const void *bytes, size_t len, uint32_t *ret);
size_t intern_memory(const struct intern *table);
void intern_drop(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
	return table->entries.len;
}

/* Aligned to 8 bytes, followed by a NUL, and valid until the next intern_add(). */
static inline const void *intern_bytes(const struct intern *table, uint32_t id)
{
	return table->bytes.data + (size_t)table->entries.items[id].word_offset * 8;
}

static inline size_t intern_len(const struct intern *table, uint32_t id)
{
	return table->entries.items[id].len;
}
