#include "store/pairs.h"

#include "base/hash.h"

static uint32_t *find_slot(const struct pairs *pairs, struct pair pair)
{
	uint64_t hash =
		(((uint64_t)pair.first << 32 | pair.second) ^ pairs->seed) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	for (size_t at = hash >> 32;; at++) {
		uint32_t *slot = &pairs->slots[at & (pairs->nr_slots - 1)];
		if (!*slot || memcmp(&pairs->items[*slot - 1], &pair, sizeof(pair)) == 0)
			return slot;
	}
}

static void grow(struct pairs *pairs)
{
	if (!pairs->slots)
		pairs->seed = hash_bytes("pairs", 5);
	free(pairs->slots);
	pairs->nr_slots = MAX(pairs->nr_slots, 64);
	while (pairs->len >= pairs->nr_slots / 8 * 5)
		pairs->nr_slots *= 2;
	pairs->slots = must_calloc(pairs->nr_slots, sizeof(*pairs->slots));
	for (uint32_t id = 0; id < pairs->len; id++)
		*find_slot(pairs, pairs->items[id]) = id + 1;
}

uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second)
{
	if (pairs->len >= pairs->nr_slots / 8 * 5)
		grow(pairs);
	struct pair pair = { first, second };
	uint32_t *slot = find_slot(pairs, pair);
	if (!*slot) {
		vec_push(pairs, pair);
		*slot = pairs->len;
	}
	return *slot - 1;
}

void pairs_forget_slots(struct pairs *pairs)
{
	free(pairs->slots);
	pairs->slots = NULL;
	pairs->nr_slots = 0;
}

size_t pairs_memory(const struct pairs *pairs)
{
	return pairs->len * sizeof(*pairs->items) + pairs->nr_slots * sizeof(*pairs->slots);
}

void pairs_drop(struct pairs *pairs)
{
	free(pairs->items);
	free(pairs->slots);
	*pairs = (struct pairs){ 0 };
}
