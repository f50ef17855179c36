#include "bpf/unwind/hash.h"

#include "base/intern.h"
#include "check.h"

/* A heap sample is named by its time and address. Two that share a name share their stack too. */
TEST(pairs_of_neighbouring_numbers_have_distinct_hashes)
{
	struct intern seen = { 0 };
	for (uint64_t i = 0; i < 256; i++) {
		for (uint64_t j = 0; j < 256; j++) {
			uint64_t hash = hash_pair(11520000000000 + 16 * i, 0x7f3a10000b70 + 16 * j);
			intern_add(&seen, &hash, sizeof(hash));
		}
	}
	assert_int_equal(intern_count(&seen), 256 * 256);
	intern_drop(&seen);
}
