/*
 * Indexes by key: mapped from a private folder, or held in memory where there is none. Any thread
 * may use it, and several agents may share the folder. Only the _share and _release calls and
 * cached_index_shed() never wait for the disk.
 */
#pragma once
#include <stdatomic.h>

#include "binary/index/reader.h"
#include "binary/indexer/protocol.h"
#include "binary/library.h"

/* A hash under the cache's secret. */
struct cache_key {
	uint64_t words[2];
};

static inline bool cache_key_equal(struct cache_key a, struct cache_key b)
{
	return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

struct cached_index {
	struct index index;
	struct cache_key key;
	size_t size;
	bool in_memory;
	/* These two are the loop's. */
	uint32_t first_chunk_id;
	bool was_read; /* Since it was last shed. */
	/* The rest is the cache's. */
	struct cache *cache;
	void *mapping;
	unsigned references;
};

/* Falls back on memory, with a warning. */
struct cache *cache_new(const struct library_options *options);
struct cache *cache_share(struct cache *cache);
void cache_release(struct cache *cache);

/* The key of something that is made from what @key stands for. */
struct cache_key cache_derive(const struct cache *cache, struct cache_key key, const char *purpose,
			      const void *bytes, size_t len);

/* Each of these returns a new reference, or NULL. An index that is damaged is removed. */
struct cached_index *cache_get(struct cache *cache, struct cache_key key);
/* Keeps the index that a child wrote to @fd. With @is_lasting false it is never given a name. */
struct cached_index *cache_put(struct cache *cache, struct cache_key key, int fd, bool is_lasting,
			       struct problem *problem);

/* Of the indexes that are not on disk. */
uint64_t cache_bytes_in_memory(const struct cache *cache);

/* indexer_run(), with at most one large task at a time. @size is that of its inputs. */
int cache_run_indexer(struct cache *cache, const struct indexer_request *request, uint64_t size,
		      struct problem *problem);

/* A descriptor of an empty file with no name, on disk if there is room; or -1. */
int cache_scratch_file(struct cache *cache, uint64_t *ret_max_size);

struct cached_index *cached_index_share(struct cached_index *index);
void cached_index_release(struct cached_index *index); /* Takes NULL, like the next. */
/* Lets go of the pages that were read. */
void cached_index_shed(const struct cached_index *index);

static inline void cached_index_drop(struct cached_index **owner)
{
	cached_index_release(*owner);
}
