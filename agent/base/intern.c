#include "base/intern.h"

#include <string.h>

#include "base/hash.h"

static uint32_t *find_slot(const struct intern *table, const void *bytes, size_t len, uint32_t hash)
{
	uint32_t *slot = NULL;
	while (*(slot = slots_next(&table->slots, hash, slot))) {
		uint32_t id = slot_id(&table->slots, *slot);
		if (intern_len(table, id) == len &&
		    (!len || memcmp(intern_bytes(table, id), bytes, len) == 0))
			break;
	}
	return slot;
}

static void grow(struct intern *table)
{
	slots_reset(&table->slots, intern_count(table));
	for (uint32_t id = 0; id < intern_count(table); id++)
		slots_insert(&table->slots, table->entries.items[id].hash, id);
}

static void append(struct intern *table, const void *bytes, size_t len, uint32_t hash)
{
	vec_push(&table->entries, { table->bytes.len / 8, len, hash });
	size_t padded = len / 8 * 8 + 8;
	char *room = buffer_reserve(&table->bytes, padded);
	memset(room + padded - 8, 0, 8 + 1);
	if (len)
		memcpy(room, bytes, len);
	table->bytes.len += padded;
}

static uint32_t add_hashed(struct intern *table, const void *bytes, size_t len, uint32_t hash)
{
	if (!slots_have_room(&table->slots, intern_count(table)))
		grow(table);
	uint32_t *slot = find_slot(table, bytes, len, hash);
	if (!*slot) {
		*slot = slot_of(&table->slots, hash, intern_count(table));
		append(table, bytes, len, hash);
	}
	return slot_id(&table->slots, *slot);
}

uint32_t intern_add(struct intern *table, const void *bytes, size_t len)
{
	return add_hashed(table, bytes, len, hash_bytes(bytes, len));
}

/* A search reads a slot, then an entry, then its bytes. */
static void prefetch(const struct intern *table, const uint32_t *hashes, size_t count)
{
	uint32_t likely[INTERN_BATCH];
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(slots_home(&table->slots, hashes[i]));
	for (size_t i = 0; i < count; i++) {
		likely[i] = slots_guess(&table->slots, hashes[i]);
		__builtin_prefetch(&table->entries.items[likely[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		const char *bytes = intern_bytes(table, likely[i]);
		__builtin_prefetch(bytes);
		__builtin_prefetch(bytes + intern_len(table, likely[i]));
	}
}

void intern_add_batch(struct intern *table, const void *bytes, const size_t *lens, size_t count,
		      uint32_t *ret_ids)
{
	uint32_t hashes[INTERN_BATCH] = { 0 };
	for (size_t i = 0, at = 0; i < count; at += lens[i++])
		hashes[i] = hash_bytes((const char *)bytes + at, lens[i]);
	if (intern_count(table))
		prefetch(table, hashes, count);
	for (size_t i = 0, at = 0; i < count; at += lens[i++])
		ret_ids[i] = add_hashed(table, (const char *)bytes + at, lens[i], hashes[i]);
}

bool intern_find(const struct intern *table, const void *bytes, size_t len, uint32_t *ret)
{
	uint32_t found =
		table->slots.len ? *find_slot(table, bytes, len, hash_bytes(bytes, len)) : 0;
	if (found)
		*ret = slot_id(&table->slots, found);
	return found;
}

size_t intern_memory(const struct intern *table)
{
	return table->bytes.cap + table->entries.cap * sizeof(struct intern_entry) +
	       table->slots.len * sizeof(*table->slots.items);
}

void intern_drop(struct intern *table)
{
	buffer_drop(&table->bytes);
	vec_free(&table->entries);
	slots_drop(&table->slots);
}
