/* A file in the folder is an index followed by its checksum, since nothing is synced to disk. */
#include "binary/cache/cache.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "binary/cache/digest.h"
#include "binary/cache/folder.h"
#include "binary/elf/note.h"
#include "binary/indexer/spawn.h"

#define LARGE_TASK_SIZE (16 * MIB)
#define LARGE_TASK_PATIENCE_SECONDS 5

static int note_own_build_id(struct dl_phdr_info *program, size_t size, void *context)
{
	struct cache *cache = context;
	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &program->dlpi_phdr[i];
		if (header->p_type != PT_NOTE)
			continue;
		const void *notes = (const void *)(program->dlpi_addr + header->p_vaddr);
		struct cursor id =
			build_id_in(cursor_over(notes, header->p_memsz), header->p_align);
		cache->edition = cache_derive(cache, cache->edition, WICK_VERSION, id.data, id.len);
	}
	return 1; /* The program itself comes first. */
}

struct cache *cache_new(const struct library_options *options)
{
	const char *program = options->indexer_program;
	struct cache *cache = NEW(struct cache);
	*cache = (struct cache){
		.path = options->cache_dir ? must_strdup(options->cache_dir) : NULL,
		.indexer_program = must_strdup(program ? program : "/proc/self/exe"),
		.max_bytes = options->cache_bytes ? options->cache_bytes : DEFAULT_CACHE_BYTES,
		.edition = { { INDEX_VERSION } },
		.references = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.mapped = HASHMAP_OF(struct cache_key),
	};
	sem_init(&cache->large_task, 0, 1);
	const char *problem = folder_open(cache);
	if (problem)
		log_warning("cannot use the cache in %s: %s; indexes stay in memory. Give another "
			    "--cache-dir, or --cache-dir off",
			    cache->path, problem);
	dl_iterate_phdr(note_own_build_id, cache);
	return cache;
}

struct cache *cache_share(struct cache *cache)
{
	cache->references++;
	return cache;
}

void cache_release(struct cache *cache)
{
	if (!cache || --cache->references)
		return;
	fd_drop(&cache->dir_fd);
	hashmap_drop(&cache->mapped);
	free(cache->indexer_program);
	free(cache->path);
	free(cache);
}

struct cache_key cache_derive(const struct cache *cache, struct cache_key key, const char *purpose,
			      const void *bytes, size_t len)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_append(&text, &cache->edition, sizeof(cache->edition));
	buffer_append(&text, &key, sizeof(key));
	buffer_append(&text, purpose, strlen(purpose) + 1);
	buffer_append(&text, bytes, len);
	return folder_key(cache, text.data, text.len);
}

static struct cached_index *map_index(struct cache *cache, struct cache_key key, int fd,
				      size_t size, bool in_memory)
{
	void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return NULL;
	struct index index;
	if (!index_parse(mapping, size, &index)) {
		munmap(mapping, size);
		return NULL;
	}
	struct cached_index *cached = NEW(struct cached_index);
	*cached = (struct cached_index){ index,
					 key,
					 size,
					 in_memory,
					 .cache = cache_share(cache),
					 .mapping = mapping,
					 .references = 1 };
	cache->bytes_in_memory += in_memory ? size : 0;
	cached_index_shed(cached);
	return cached;
}

/* Takes @fresh, or NULL, and returns whichever index is known by @key from now on. */
static struct cached_index *settle_on(struct cache *cache, struct cache_key key,
				      struct cached_index *fresh)
{
	pthread_mutex_lock(&cache->lock);
	struct cached_index *known = hashmap_get(&cache->mapped, &key);
	if (known)
		known->references++;
	else if (fresh)
		hashmap_put(&cache->mapped, &key, fresh);
	pthread_mutex_unlock(&cache->lock);
	if (!known)
		return fresh;
	cached_index_release(fresh);
	return known;
}

static struct cached_index *load(struct cache *cache, struct cache_key key, int fd)
{
	struct stat info;
	struct cache_key stored, actual;
	if (fstat(fd, &info) || info.st_size <= (off_t)sizeof(stored))
		return NULL;
	size_t size = info.st_size - sizeof(stored);
	if (pread(fd, &stored, sizeof(stored), (off_t)size) != sizeof(stored) ||
	    digest_file(cache, fd, size, -1, NULL, &actual) || !cache_key_equal(stored, actual))
		return NULL;
	futimens(fd, NULL);
	return map_index(cache, key, fd, size, false);
}

struct cached_index *cache_get(struct cache *cache, struct cache_key key)
{
	struct cached_index *index = settle_on(cache, key, NULL);
	if (index || cache->dir_fd < 0)
		return index;
	struct entry_name name = folder_name(key, "index");
	CLEANUP(fd_drop) int fd = openat(cache->dir_fd, name.text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	index = load(cache, key, fd);
	if (index)
		return settle_on(cache, key, index);
	log_debug("%s in the cache is damaged, and will be made again", name.text);
	unlinkat(cache->dir_fd, name.text, 0);
	return NULL;
}

static struct cached_index *store(struct cache *cache, struct cache_key key, int fd, size_t size,
				  bool is_lasting)
{
	if (!folder_make_room(cache, size))
		return NULL;
	CLEANUP(draft_drop) struct draft draft = DRAFT_NONE;
	struct cache_key checksum;
	int err = draft_open(cache->dir_fd, 0600, &draft);
	if (!err)
		err = digest_file(cache, fd, size, draft.fd, NULL, &checksum);
	if (!err)
		err = file_write_all(draft.fd, &checksum, sizeof(checksum));
	if (!err && is_lasting)
		err = draft_publish(&draft, folder_name(key, "index").text);
	if (!err)
		return map_index(cache, key, draft.fd, size, false);
	folder_complain(cache, err);
	return NULL;
}

struct cached_index *cache_put(struct cache *cache, struct cache_key key, int fd, bool is_lasting,
			       struct problem *problem)
{
	struct stat info;
	struct cached_index *index = NULL;
	if (!fstat(fd, &info) && (uint64_t)info.st_size <= INDEXER_OUTPUT_LIMIT)
		index = map_index(cache, key, fd, info.st_size, true);
	if (!index) {
		problem_set(problem, -EPROTO, "the indexer wrote a damaged index");
		return NULL;
	}
	struct cached_index *stored = store(cache, key, fd, info.st_size, is_lasting);
	if (stored) {
		cached_index_release(index);
		index = stored;
	}
	return is_lasting ? settle_on(cache, key, index) : index;
}

uint64_t cache_bytes_in_memory(const struct cache *cache)
{
	return cache->bytes_in_memory;
}

int cache_run_indexer(struct cache *cache, const struct indexer_request *request, uint64_t size,
		      struct problem *problem)
{
	/* Not for ever, since the other task may be waiting for a filesystem. */
	struct timespec until;
	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += LARGE_TASK_PATIENCE_SECONDS;
	bool has_turn = size >= LARGE_TASK_SIZE &&
			!sem_clockwait(&cache->large_task, CLOCK_MONOTONIC, &until);
	int result = indexer_run(cache->indexer_program, request, problem);
	if (has_turn)
		sem_post(&cache->large_task);
	return result;
}

int cache_scratch_file(struct cache *cache, uint64_t *ret_max_size)
{
	/* The disk is the host's too, so half of what is free stays free. */
	struct statvfs disk;
	uint64_t room = fstatvfs(cache->dir_fd, &disk) ? 0 : disk.f_bavail * disk.f_frsize / 2;
	int fd = -1;
	if (room >= INDEXER_MEMORY_LIMIT)
		fd = openat(cache->dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	*ret_max_size = fd >= 0 ? MIN(room, INDEXER_SCRATCH_LIMIT) : INDEXER_MEMORY_LIMIT;
	return fd >= 0 ? fd : memfd_create("wick-scratch", MFD_CLOEXEC);
}

struct cached_index *cached_index_share(struct cached_index *index)
{
	if (!index)
		return NULL;
	pthread_mutex_lock(&index->cache->lock);
	index->references++;
	pthread_mutex_unlock(&index->cache->lock);
	return index;
}

void cached_index_release(struct cached_index *index)
{
	if (!index)
		return;
	struct cache *cache = index->cache;
	pthread_mutex_lock(&cache->lock);
	bool is_last = --index->references == 0;
	if (is_last && hashmap_get(&cache->mapped, &index->key) == index)
		hashmap_remove(&cache->mapped, &index->key);
	pthread_mutex_unlock(&cache->lock);
	if (!is_last)
		return;
	munmap(index->mapping, index->size);
	cache->bytes_in_memory -= index->in_memory ? index->size : 0;
	free(index);
	cache_release(cache);
}

void cached_index_shed(const struct cached_index *index)
{
	if (index)
		madvise(index->mapping, index->size, MADV_DONTNEED);
}
