#pragma once
#include <stddef.h>
#include <stdint.h>

/* Seeded afresh in each process, so that names from outside cannot be chosen to collide. */
uint64_t hash_bytes(const void *bytes, size_t len);

uint64_t random_u64(void);
