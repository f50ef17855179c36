#include "base/hashmap.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"

static char *key_at(const struct hashmap *map, size_t slot)
{
	return map->keys + slot * map->key_size;
}

static size_t home_slot(const struct hashmap *map, const void *key)
{
	return hash_bytes(key, map->key_size) & (map->cap - 1);
}

/* The slot that holds @key, or the empty one where it belongs. */
static size_t find_slot(const struct hashmap *map, const void *key)
{
	size_t slot = home_slot(map, key);
	while (map->values[slot] && memcmp(key_at(map, slot), key, map->key_size) != 0)
		slot = (slot + 1) & (map->cap - 1);
	return slot;
}

static void fill_slot(struct hashmap *map, size_t slot, const void *key, void *value)
{
	memcpy(key_at(map, slot), key, map->key_size);
	map->values[slot] = value;
}

static void grow(struct hashmap *map)
{
	struct hashmap old = *map;
	map->cap = MAX(old.cap * 2, 16);
	map->keys = must_calloc(map->cap, map->key_size);
	map->values = must_calloc(map->cap, sizeof(void *));
	for (size_t slot = 0; slot < old.cap; slot++) {
		const char *key = key_at(&old, slot);
		if (old.values[slot])
			fill_slot(map, find_slot(map, key), key, old.values[slot]);
	}
	hashmap_drop(&old);
}

void *hashmap_get(const struct hashmap *map, const void *key)
{
	return map->len ? map->values[find_slot(map, key)] : NULL;
}

void *hashmap_put(struct hashmap *map, const void *key, void *value)
{
	if (map->len >= map->cap / 4 * 3)
		grow(map);
	size_t slot = find_slot(map, key);
	void *old = map->values[slot];
	fill_slot(map, slot, key, value);
	map->len += !old;
	return old;
}

void *hashmap_remove(struct hashmap *map, const void *key)
{
	if (!map->len)
		return NULL;
	size_t hole = find_slot(map, key), mask = map->cap - 1;
	void *old = map->values[hole];
	if (!old)
		return NULL;
	/* Later entries that probed past the hole move into it, so that no tombstone is needed. */
	for (size_t slot = (hole + 1) & mask; map->values[slot]; slot = (slot + 1) & mask) {
		if (((slot - home_slot(map, key_at(map, slot))) & mask) < ((slot - hole) & mask))
			continue;
		fill_slot(map, hole, key_at(map, slot), map->values[slot]);
		hole = slot;
	}
	map->values[hole] = NULL;
	map->len--;
	return old;
}

void hashmap_drop(struct hashmap *map)
{
	free(map->keys);
	free(map->values);
	*map = (struct hashmap){ .key_size = map->key_size };
}

/* Backwards from an empty slot, so that a removal moves only entries that have had their turn. */
struct hashmap_cursor hashmap_begin(const struct hashmap *map)
{
	struct hashmap_cursor cursor = { 0, map->len ? map->cap : 0 };
	while (map->len && map->values[cursor.slot])
		cursor.slot++;
	return cursor;
}

void *hashmap_next(const struct hashmap *map, struct hashmap_cursor *cursor)
{
	while (cursor->nr_left) {
		cursor->nr_left--;
		cursor->slot = (cursor->slot - 1) & (map->cap - 1);
		if (map->values[cursor->slot])
			return map->values[cursor->slot];
	}
	return NULL;
}
