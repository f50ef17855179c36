/* Maps keys of one fixed size to pointers that are not NULL. Keys must have no padding. */
#pragma once
#include <stddef.h>

struct hashmap {
	size_t key_size;
	size_t len, cap;
	char *keys;
	void **values;
};

#define HASHMAP_OF(key_type) ((struct hashmap){ .key_size = sizeof(key_type) })

void *hashmap_get(const struct hashmap *map, const void *key);
/* Both return the value that the key had, or NULL. */
void *hashmap_put(struct hashmap *map, const void *key, void *value);
void *hashmap_remove(struct hashmap *map, const void *key);
/* Frees the table, not the values. The map stays usable. */
void hashmap_drop(struct hashmap *map);

struct hashmap_cursor {
	size_t slot, nr_left;
};

struct hashmap_cursor hashmap_begin(const struct hashmap *map);
void *hashmap_next(const struct hashmap *map, struct hashmap_cursor *cursor);

/* Sets @value, an existing variable, to each value in turn. The body may remove only that one. */
#define HASHMAP_EACH(value, map) \
	for (struct hashmap_cursor at_ = hashmap_begin(map); ((value) = hashmap_next(map, &at_));)
