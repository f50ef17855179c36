#include "base/intern.h"

#include <string.h>

#include "base/hash.h"

static uint32_t *find_slot(const struct intern *table, const void *bytes, size_t len, uint32_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &table->slots[at & (table->nr_slots - 1)];
		if (!*slot)
			return slot;
		const struct intern_entry *entry = &table->entries.items[*slot - 1];
		if (entry->hash == hash && entry->len == len &&
		    (!len || memcmp(intern_bytes(table, *slot - 1), bytes, len) == 0))
			return slot;
	}
}

static void grow(struct intern *table)
{
	free(table->slots);
	table->nr_slots = MAX(table->nr_slots * 2, 32);
	table->slots = must_calloc(table->nr_slots, sizeof(*table->slots));
	for (uint32_t id = 0; id < intern_count(table); id++) {
		size_t at = table->entries.items[id].hash;
		while (table->slots[at & (table->nr_slots - 1)])
			at++;
		table->slots[at & (table->nr_slots - 1)] = id + 1;
	}
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t len)
{
	if (intern_count(table) >= table->nr_slots / 2)
		grow(table);
	uint32_t hash = hash_bytes(bytes, len);
	uint32_t *slot = find_slot(table, bytes, len, hash);
	if (!*slot) {
		static const char padding[8];
		vec_push(&table->entries, { table->bytes.len / 8, len, hash });
		buffer_append(&table->bytes, bytes, len);
		buffer_append(&table->bytes, padding, 8 - len % 8);
		*slot = intern_count(table);
	}
	return *slot - 1;
}

bool intern_find(const struct intern *table, const void *bytes, size_t len, uint32_t *ret)
{
	uint32_t found =
		table->nr_slots ? *find_slot(table, bytes, len, hash_bytes(bytes, len)) : 0;
	if (found)
		*ret = found - 1;
	return found;
}

size_t intern_memory(const struct intern *table)
{
	return table->bytes.cap + table->entries.cap * sizeof(struct intern_entry) +
	       table->nr_slots * sizeof(*table->slots);
}

void intern_drop(struct intern *table)
{
	buffer_drop(&table->bytes);
	vec_free(&table->entries);
	free(table->slots);
	*table = (struct intern){ 0 };
}
