#include "binary/cache/folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/vec.h"

/* Our own folder within the one we are given, so that nobody else's file is ever swept. */
#define SUBFOLDER "indexes"
#define SECRET_NAME "secret"
#define MIN_ENTRY_SIZE (4 * KIB) /* What even an empty file is counted as. */

struct entry {
	struct entry_name name;
	uint64_t used_ns, size;
};

static bool read_secret(struct cache *cache, int dir_fd)
{
	CLEANUP(fd_drop) int fd = openat(dir_fd, SECRET_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	uint8_t secret[CACHE_SECRET_SIZE];
	static const uint8_t zeros[16]; /* What a power cut leaves. */
	if (fd < 0 || read(fd, secret, sizeof(secret)) != sizeof(secret) ||
	    memmem(secret, sizeof(secret), zeros, sizeof(zeros)))
		return false;
	memcpy(cache->secret, secret, sizeof(secret));
	return true;
}

const char *folder_open(struct cache *cache)
{
	for (size_t at = 0; at < CACHE_SECRET_SIZE; at += 8)
		memcpy(cache->secret + at, &(uint64_t){ random_u64() }, 8);
	cache->dir_fd = -1;
	if (!cache->path)
		return NULL;

	CLEANUP(memory_drop) char *path = must_format("%s/" SUBFOLDER, cache->path);
	int err = file_make_dirs(path, 0700);
	if (err)
		return strerror(-err);
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	struct stat info;
	if (fd < 0 || fstat(fd, &info))
		return strerror(errno);
	if (info.st_uid != geteuid() || info.st_mode & 077)
		return "its folder \"" SUBFOLDER "\" must be this user's own, with mode 700";
	/* A lost secret orphans the entries, which then age out. */
	if (!read_secret(cache, fd))
		err = file_replace(fd, SECRET_NAME, 0600, cache->secret, CACHE_SECRET_SIZE);
	if (err)
		return strerror(-err);
	cache->dir_fd = fd_move(&fd);
	return NULL;
}

struct cache_key folder_key(const struct cache *cache, const void *bytes, size_t len)
{
	XXH128_hash_t hash = XXH3_128bits_withSecret(bytes, len, cache->secret, CACHE_SECRET_SIZE);
	return (struct cache_key){ { hash.low64, hash.high64 } };
}

struct entry_name folder_name(struct cache_key key, const char *ending)
{
	struct entry_name name;
	char hex[2 * sizeof(key) + 1];
	(void)snprintf(name.text, sizeof(name.text), "%s.%s", text_hex(hex, &key, sizeof(key)),
		       ending);
	return name;
}

static int compare_use(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->used_ns, ((const struct entry *)b)->used_ns);
}

static bool describe_entry(int dir_fd, const char *name, struct entry *ret)
{
	struct stat info;
	if (strlen(name) >= sizeof(ret->name.text) || strcmp(name, SECRET_NAME) == 0 ||
	    fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) || S_ISDIR(info.st_mode))
		return false;
	memcpy(ret->name.text, name, strlen(name) + 1);
	/* A fetched debug file is only ever read: touching it would have it hashed again. */
	const struct timespec *used =
		text_ends_with(name, ".debug") ? &info.st_atim : &info.st_mtim;
	ret->used_ns = used->tv_sec * SECOND + used->tv_nsec;
	ret->size = MAX((uint64_t)info.st_size, MIN_ENTRY_SIZE);
	return true;
}

/* Counts what is there, and makes room if @incoming more bytes would not fit. */
static void sweep(struct cache *cache, uint64_t incoming)
{
	CLEANUP(fd_drop) int fd = openat(cache->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(dir_drop) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		return;
	fd_move(&fd);
	CLEANUP(vec_drop) VEC(struct entry) entries = { 0 };
	uint64_t total = incoming;
	for (const struct dirent *file; (file = readdir(dir));) {
		struct entry entry;
		if (!describe_entry(cache->dir_fd, file->d_name, &entry))
			continue;
		/* A recent draft may be another agent's. */
		if (text_starts_with(file->d_name, DRAFT_PREFIX) &&
		    entry.used_ns + 10 * MINUTE < clock_wall_ns()) {
			unlinkat(cache->dir_fd, file->d_name, 0);
			continue;
		}
		vec_push(&entries, entry);
		total += entry.size;
	}
	/* Well below the cap, so that the next sweep is far off. */
	uint64_t goal = total > cache->max_bytes ? cache->max_bytes / 4 * 3 : total;
	vec_sort(&entries, compare_use);
	VEC_EACH(entry, &entries)
		if (total > goal && !unlinkat(cache->dir_fd, entry->name.text, 0))
			total -= entry->size;
	cache->used_bytes = total;
}

bool folder_make_room(struct cache *cache, uint64_t size)
{
	size = MAX(size, MIN_ENTRY_SIZE);
	if (cache->dir_fd < 0 || size > cache->max_bytes)
		return false;
	bool is_first = !atomic_exchange(&cache->was_swept, true);
	if (is_first || atomic_fetch_add(&cache->used_bytes, size) + size > cache->max_bytes)
		sweep(cache, size);
	return true;
}

void folder_complain(struct cache *cache, int err)
{
	if (!atomic_exchange(&cache->has_warned, true))
		log_warning("cannot write to the cache in %s: %s; new indexes stay in memory until "
			    "that is put right",
			    cache->path, strerror(-err));
}
