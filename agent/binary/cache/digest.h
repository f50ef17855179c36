#pragma once
#include "base/clock.h"
#include "binary/cache/cache.h"

/* How long a filesystem may take over one call before it counts as hung. */
#define FILESYSTEM_PATIENCE (5 * SECOND)

/* The time by which a worker expects to be heard from again. The loop watches it. */
typedef _Atomic uint64_t pulse;

static inline void pulse_expect(pulse *due_ns, uint64_t within_ns)
{
	if (due_ns)
		*due_ns = clock_now_ns() + within_ns;
}

/*
 * Hashes the first @size bytes of @fd, and copies them to @copy_fd unless that is -1. -ENODATA if
 * there are fewer. @due_ns may be NULL.
 */
int digest_file(const struct cache *cache, int fd, uint64_t size, int copy_fd, pulse *due_ns,
		struct cache_key *ret);
