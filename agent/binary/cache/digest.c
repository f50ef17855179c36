#include "binary/cache/digest.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "binary/cache/folder.h"

#define BLOCK_BYTES (64 * KIB)

static void state_drop(XXH3_state_t **state)
{
	XXH3_freeState(*state);
}

int digest_file(const struct cache *cache, int fd, uint64_t size, int copy_fd, pulse *due_ns,
		struct cache_key *ret)
{
	CLEANUP(memory_drop) char *block = must_realloc(NULL, 1, BLOCK_BYTES);
	CLEANUP(state_drop) XXH3_state_t *state = XXH3_createState();
	if (!state || XXH3_128bits_reset_withSecret(state, cache->secret, CACHE_SECRET_SIZE))
		return -ENOMEM;
	for (uint64_t done = 0; done < size;) {
		pulse_expect(due_ns, FILESYSTEM_PATIENCE);
		ssize_t got = pread(fd, block, MIN(size - done, BLOCK_BYTES), (off_t)done);
		if (got <= 0)
			return got ? -errno : -ENODATA;
		XXH3_128bits_update(state, block, got);
		int err = copy_fd < 0 ? 0 : file_write_all(copy_fd, block, got);
		if (err)
			return err;
		done += got;
	}
	XXH128_hash_t hash = XXH3_128bits_digest(state);
	*ret = (struct cache_key){ { hash.low64, hash.high64 } };
	return 0;
}
