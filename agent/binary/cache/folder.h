/* The cache's folder: its secret, the names of its files, and its cap. */
#pragma once
#include <pthread.h>
#include <semaphore.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "binary/cache/cache.h"

#define CACHE_SECRET_SIZE 192

struct cache {
	/* These never change. */
	int dir_fd; /* -1 if there is no folder. */
	char *path, *indexer_program;
	uint64_t max_bytes;
	uint8_t secret[CACHE_SECRET_SIZE];
	struct cache_key
		edition; /* Stands for this build of wick: another may index differently. */

	atomic_uint references;
	atomic_bool has_warned, was_swept;
	_Atomic uint64_t used_bytes, bytes_in_memory;
	sem_t large_task;
	pthread_mutex_t lock;  /* Guards what follows, and each index's count of references. */
	struct hashmap mapped; /* struct cache_key to struct cached_index */
};

struct entry_name {
	char text[48];
};

/* Fills in dir_fd and the secret. Returns NULL, or why the folder cannot be used. */
const char *folder_open(struct cache *cache);

/* A key that, unlike those of cache_derive(), stays the same in every build of wick. */
struct cache_key folder_key(const struct cache *cache, const void *bytes, size_t len);

/* @ending is one of "index", "alias", "debug" and "absent". */
struct entry_name folder_name(struct cache_key key, const char *ending);

/* Call before adding a file: removes those used longest ago. False if it could never fit. */
bool folder_make_room(struct cache *cache, uint64_t size);

/* Says once that the folder could not be written. */
void folder_complain(struct cache *cache, int err);
