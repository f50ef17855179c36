#include "binary/cache/foreign.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "binary/cache/folder.h"
#include "binary/indexer/spawn.h"

#define MIN_ALIASED_SIZE (256 * KIB) /* Hashing less is as quick as reading an alias. */
#define MAX_COPIED_SIZE (8 * MIB)
#define ZFS_MAGIC 0x2fc12fc1

/* Here the kernel sets the change time. In an image, on FUSE or on a server, someone else does. */
static bool keeps_true_times(const struct statfs *filesystem)
{
	static const uint32_t kinds[] = { EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,
					  BTRFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,
					  TMPFS_MAGIC,	     F2FS_SUPER_MAGIC,
					  ZFS_MAGIC };
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if ((uint32_t)filesystem->f_type == kinds[i])
			return true;
	return false;
}

/* An alias is a symbolic link, which is written in one step and takes no block. */
static bool read_alias(const struct cache *cache, const char *name, struct cache_key *ret)
{
	char hex[64] = "";
	if (readlinkat(cache->dir_fd, name, hex, sizeof(hex) - 1) != 33 || hex[16] != '-')
		return false;
	*ret = (struct cache_key){ { strtoull(hex, NULL, 16), strtoull(hex + 17, NULL, 16) } };
	utimensat(cache->dir_fd, name, NULL, AT_SYMLINK_NOFOLLOW);
	return true;
}

static void write_alias(struct cache *cache, const char *name, struct cache_key id)
{
	char hex[64];
	(void)snprintf(hex, sizeof(hex), "%016" PRIx64 "-%016" PRIx64, id.words[0], id.words[1]);
	unlinkat(cache->dir_fd, name, 0);
	if (folder_make_room(cache, 0) && symlinkat(hex, cache->dir_fd, name) && errno != EEXIST)
		folder_complain(cache, -errno);
}

static struct entry_name alias_name(const struct cache *cache, const struct file_stamp *stamp)
{
	return folder_name(
		cache_derive(cache, (struct cache_key){ 0 }, "stamp", stamp, sizeof(*stamp)),
		"alias");
}

static int changed(struct problem *problem)
{
	return problem_set(problem, -ESTALE, "it changed while it was being read");
}

static int unreadable(int err, struct problem *problem)
{
	if (err == -ENODATA)
		return changed(problem);
	return problem_set(problem, err, "it cannot be read: %s", strerror(-err));
}

static int check_stamp(const struct foreign_file *file, struct problem *problem)
{
	struct stat info;
	if (fstat(file->fd, &info))
		return unreadable(-errno, problem);
	struct file_stamp now = file_stamp_of(&info);
	if (now.size != file->stamp.size)
		return changed(problem);
	/* Removing a file moves its change time, and after that nobody can open it by name. */
	return now.changed_ns == file->stamp.changed_ns || !info.st_nlink ? 0 : changed(problem);
}

int foreign_identify(struct cache *cache, struct foreign_file *file, pulse *due_ns,
		     struct problem *problem)
{
	pulse_expect(due_ns, FILESYSTEM_PATIENCE);
	struct stat info;
	struct statfs filesystem;
	char magic[SELFMAG] = "";
	/* A debug link can lead to /proc/kmsg or the like, which claim to be empty and lose what is
	 * read. */
	if (fstat(file->fd, &info) || (info.st_size && pread(file->fd, magic, SELFMAG, 0) < 0))
		return unreadable(-errno, problem);
	struct file_stamp stamp = file_stamp_of(&info);
	if (memcmp(&stamp, &file->stamp, sizeof(stamp)) == 0 && file->id.words[0])
		return 0;
	file->stamp = stamp;
	file->id = (struct cache_key){ 0 };
	file->has_lasting_stamp = !fstatfs(file->fd, &filesystem) && keeps_true_times(&filesystem);
	if (memcmp(magic, ELFMAG, SELFMAG) != 0)
		return problem_set(problem, -ENOEXEC, "it is not an ELF file");
	if (file->stamp.size > MAX_FILE_SIZE)
		return problem_set(problem, -ENOEXEC, "it is larger than %llu GiB",
				   MAX_FILE_SIZE / GIB);

	/* A file changed within the last tick of the clock could change again unnoticed. */
	bool aliased = file->has_lasting_stamp && file->stamp.size >= MIN_ALIASED_SIZE &&
		       file->stamp.changed_ns + 2 * SECOND < clock_wall_ns() && cache->dir_fd >= 0;
	struct entry_name alias = alias_name(cache, &file->stamp);
	if (aliased && read_alias(cache, alias.text, &file->id))
		return 0;
	int err = digest_file(cache, file->fd, file->stamp.size, -1, due_ns, &file->id);
	if (err)
		return unreadable(err, problem);
	err = check_stamp(file, problem);
	if (!err && aliased)
		write_alias(cache, alias.text, file->id);
	return err;
}

static int hash_again(struct cache *cache, const struct foreign_file *file, int copy_fd,
		      pulse *due_ns, struct problem *problem)
{
	struct cache_key id;
	int err = digest_file(cache, file->fd, file->stamp.size, copy_fd, due_ns, &id);
	if (err)
		return unreadable(err, problem);
	if (cache_key_equal(id, file->id))
		return 0;
	unlinkat(cache->dir_fd, alias_name(cache, &file->stamp).text, 0);
	return changed(problem);
}

/* Writes through a shared mapping move no time stamp, so only a copy is proof against them. */
int foreign_pin(struct cache *cache, struct foreign_file *file, pulse *due_ns,
		struct problem *problem)
{
	if (file->fd < 0 || file->is_copy || file->stamp.size > MAX_COPIED_SIZE)
		return 0;
	CLEANUP(fd_drop) int copy = memfd_create("wick-copy", MFD_CLOEXEC);
	int err = copy < 0 ? unreadable(-errno, problem)
			   : hash_again(cache, file, copy, due_ns, problem);
	if (err)
		return err;
	close(file->fd);
	file->fd = fd_move(&copy);
	file->is_copy = true;
	return 0;
}

int foreign_check(struct cache *cache, const struct foreign_file *file, pulse *due_ns,
		  struct problem *problem)
{
	if (file->fd < 0 || file->is_copy)
		return 0;
	pulse_expect(due_ns, FILESYSTEM_PATIENCE);
	return check_stamp(file, problem) ?: hash_again(cache, file, -1, due_ns, problem);
}

struct cached_index *foreign_index(struct cache *cache, struct foreign_file *file,
				   struct indexer_request request, pulse *due_ns,
				   struct problem *problem)
{
	struct cache_key key = cache_derive(cache, file->id, "index", &request, sizeof(request));
	pulse_expect(due_ns, INDEXER_PATIENCE);
	struct cached_index *index = cache_get(cache, key);
	if (index || foreign_pin(cache, file, due_ns, problem))
		return index;
	request.inputs[INPUT_FILE] = file->fd;
	pulse_expect(due_ns, INDEXER_PATIENCE);
	CLEANUP(fd_drop) int output = cache_run_indexer(cache, &request, file->stamp.size, problem);
	if (output < 0 || foreign_check(cache, file, due_ns, problem))
		return NULL;
	pulse_expect(due_ns, INDEXER_PATIENCE);
	return cache_put(cache, key, output, true, problem);
}

void foreign_file_drop(struct foreign_file *file)
{
	fd_drop(&file->fd);
}
