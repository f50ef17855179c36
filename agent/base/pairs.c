#include "base/pairs.h"

#include "base/hash.h"

static uint32_t hash_of(const struct pairs *pairs, struct pair pair)
{
	uint64_t hash =
		(((uint64_t)pair.first << 32 | pair.second) ^ pairs->seed) * 0x9e3779b97f4a7c15ULL;
	return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL >> 32;
}

static void grow(struct pairs *pairs)
{
	pairs->seed = hash_bytes("pairs", 5);
	slots_reset(&pairs->slots, pairs->len);
	for (uint32_t id = 0; id < pairs->len; id++) {
		if (id + PAIRS_LOOKAHEAD < pairs->len)
			pairs_prefetch(pairs, pairs->items[id + PAIRS_LOOKAHEAD]);
		slots_insert(&pairs->slots, hash_of(pairs, pairs->items[id]), id);
	}
}

uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second)
{
	if (!slots_have_room(&pairs->slots, pairs->len))
		grow(pairs);
	struct pair pair = { first, second };
	uint32_t hash = hash_of(pairs, pair), *slot = NULL;
	while (*(slot = slots_next(&pairs->slots, hash, slot))) {
		uint32_t id = slot_id(&pairs->slots, *slot);
		if (memcmp(&pairs->items[id], &pair, sizeof(pair)) == 0)
			return id;
	}
	*slot = slot_of(&pairs->slots, hash, pairs->len);
	vec_push(pairs, pair);
	return pairs->len - 1;
}

void pairs_prefetch(const struct pairs *pairs, struct pair pair)
{
	if (pairs->slots.len)
		__builtin_prefetch(slots_home(&pairs->slots, hash_of(pairs, pair)));
}

uint32_t pairs_guess(const struct pairs *pairs, struct pair pair)
{
	return slots_guess(&pairs->slots, hash_of(pairs, pair));
}

void pairs_forget_slots(struct pairs *pairs)
{
	slots_drop(&pairs->slots);
}

size_t pairs_memory(const struct pairs *pairs)
{
	return pairs->len * sizeof(*pairs->items) + pairs->slots.len * sizeof(*pairs->slots.items);
}

void pairs_drop(struct pairs *pairs)
{
	vec_free(pairs);
	slots_drop(&pairs->slots);
}
