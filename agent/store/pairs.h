/* Numbers distinct pairs of ids 0, 1, 2..., in under half the memory of an intern table. */
#pragma once
#include <stdint.h>

#include "base/vec.h"

struct pair {
	uint32_t first, second;
};

/* All zeros is an empty table. One that is only read may be filled with vec_push(). */
struct pairs {
	struct pair *items;
	size_t len, cap;
	uint32_t *slots; /* An id plus one; zero when empty. */
	size_t nr_slots;
	uint64_t seed;
};

uint32_t pairs_add(struct pairs *pairs, uint32_t first, uint32_t second);
/* Saves memory until the next pairs_add(). */
void pairs_forget_slots(struct pairs *pairs);
size_t pairs_memory(const struct pairs *pairs);
void pairs_drop(struct pairs *pairs);
