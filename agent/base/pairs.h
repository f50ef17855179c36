/* Numbers distinct pairs of ids 0, 1, 2..., in under half the memory of an intern table. */
#pragma once
#include <stdint.h>

#include "base/slots.h"
#include "base/vec.h"

/* How many pairs ahead a fetch from memory should start. */
#define PAIRS_LOOKAHEAD 16

struct pair {
	uint32_t first, second;
};

/* All zeros is an empty table. While it has no slots, distinct pairs may be put in as in a VEC. */
struct pairs {
	struct pair *items;
	size_t len, cap;
	struct slots slots;
	uint64_t seed;
};

uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second);
/* For callers that know their next pairs: the first fetches a pair's slot into the cache, and the
 * second reads it later. Its answer is any id, and likely the pair's own if that is there. */
void pairs_prefetch(const struct pairs *pairs, struct pair pair);
uint32_t pairs_guess(const struct pairs *pairs, struct pair pair);
/* Saves memory until the next pairs_add(). */
void pairs_forget_slots(struct pairs *pairs);
/* What has been written to. Spare room is left out: in a large table it is not resident. */
size_t pairs_memory(const struct pairs *pairs);
void pairs_drop(struct pairs *pairs);
