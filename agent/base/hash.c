#include "base/hash.h"

#include <sys/auxv.h>
#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
	seed = random_u64();
}

uint64_t hash_bytes(const void *bytes, size_t len)
{
	return XXH3_64bits_withSeed(bytes, len, seed);
}

uint64_t random_u64(void)
{
	uint64_t value;
	if (getrandom(&value, sizeof(value), GRND_NONBLOCK) == sizeof(value))
		return value;
	/* Early in boot the kernel's pool may not be ready. */
	return XXH3_64bits_withSeed((const void *)getauxval(AT_RANDOM), 16, clock_now_ns());
}
