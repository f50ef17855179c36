/*
 * The index of a table that numbers its keys. A slot is zero, or has an id plus one in its low bits
 * and the rest of the key's hash in the others. So a search rarely reads a key that it does not
 * want, which in a large table is a miss in the cache each time.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"

struct slots {
	uint32_t *items;
	size_t len; /* Zero, or a power of two. */
};

/* Whether another key may join @nr_keys. */
static inline bool slots_have_room(const struct slots *slots, size_t nr_keys)
{
	return nr_keys < slots->len / 8 * 5;
}

/* Empties them, and makes room. The caller puts its keys in again. */
static inline void slots_reset(struct slots *slots, size_t nr_keys)
{
	free(slots->items);
	for (slots->len = 32; !slots_have_room(slots, nr_keys);)
		slots->len *= 2;
	slots->items = must_calloc(slots->len, sizeof(*slots->items));
}

static inline void slots_drop(struct slots *slots)
{
	free(slots->items);
	*slots = (struct slots){ 0 };
}

static inline uint32_t *slots_home(const struct slots *slots, uint32_t hash)
{
	return &slots->items[hash & (slots->len - 1)];
}

/* The next slot that is empty or could be that of @hash. Start with @after NULL. */
static inline uint32_t *slots_next(const struct slots *slots, uint32_t hash, const uint32_t *after)
{
	for (size_t at = after ? (size_t)(after + 1 - slots->items) : hash;; at++) {
		uint32_t *slot = slots_home(slots, at);
		if (!*slot || (*slot ^ hash) < slots->len)
			return slot;
	}
}

static inline uint32_t slot_id(const struct slots *slots, uint32_t slot)
{
	return (slot & (slots->len - 1)) - 1;
}

static inline uint32_t slot_of(const struct slots *slots, uint32_t hash, uint32_t id)
{
	return (hash & ~(slots->len - 1)) | (id + 1);
}

/* For prefetching: the id that @hash likely has, or else 0. */
static inline uint32_t slots_guess(const struct slots *slots, uint32_t hash)
{
	uint32_t slot = slots->len ? *slots_next(slots, hash, NULL) : 0;
	return slot ? slot_id(slots, slot) : 0;
}

/* For a key that is not there yet. */
static inline void slots_insert(struct slots *slots, uint32_t hash, uint32_t id)
{
	uint32_t at = hash;
	while (*slots_home(slots, at))
		at++;
	*slots_home(slots, at) = slot_of(slots, hash, id);
}
