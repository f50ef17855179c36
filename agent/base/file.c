#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"

int file_read_fd(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0;;) {
		size_t room = CLAMP(total, 4 * KIB, MIB);
		ssize_t got = read(fd, buffer_reserve(out, room), room);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return -errno;
		buffer_truncate(out, out->len + got);
		total += got;
		if (total > limit)
			return -EFBIG;
		if (!got)
			return 0;
	}
}

int file_read(const char *path, size_t limit, struct buffer *out)
{
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? -errno : file_read_fd(fd, limit, out);
}

int file_write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, len - done);
		if (wrote < 0 && errno != EINTR)
			return -errno;
		done += MAX(wrote, 0);
	}
	return 0;
}

int file_in_memory(const void *bytes, size_t len)
{
	CLEANUP(fd_drop) int fd = memfd_create("wick", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : file_write_all(fd, bytes, len);
	if (!err && lseek(fd, 0, SEEK_SET))
		err = -errno;
	return err ? err : fd_move(&fd);
}

int file_make_dirs(const char *path, mode_t mode)
{
	CLEANUP(memory_drop) char *partial = must_strdup(path);
	for (char *slash = partial + !!*partial; (slash = strchr(slash, '/')) && slash[1];
	     slash++) {
		*slash = '\0';
		if (mkdir(partial, 0755) && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	struct stat info;
	if ((mkdir(path, mode) && errno != EEXIST) || stat(path, &info))
		return -errno;
	return S_ISDIR(info.st_mode) ? 0 : -ENOTDIR;
}

static void choose_draft_name(struct draft *draft)
{
	(void)snprintf(draft->name, sizeof(draft->name), DRAFT_PREFIX "%016" PRIx64, random_u64());
}

int draft_open(int dir_fd, mode_t mode, struct draft *ret)
{
	struct draft draft = { .dir_fd = dir_fd };
	draft.fd = openat(dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (draft.fd < 0 && errno == EOPNOTSUPP) {
		choose_draft_name(&draft);
		draft.fd = openat(dir_fd, draft.name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	}
	if (draft.fd < 0)
		return -errno;
	*ret = draft;
	return 0;
}

int draft_publish(struct draft *draft, const char *name)
{
	if (!*draft->name) {
		if (!linkat(AT_FDCWD, fd_path(draft->fd).text, draft->dir_fd, name,
			    AT_SYMLINK_FOLLOW))
			return 0;
		/* Only a rename can replace a file. */
		choose_draft_name(draft);
		if (linkat(AT_FDCWD, fd_path(draft->fd).text, draft->dir_fd, draft->name,
			   AT_SYMLINK_FOLLOW))
			return -errno;
	}
	if (renameat(draft->dir_fd, draft->name, draft->dir_fd, name))
		return -errno;
	*draft->name = '\0';
	return 0;
}

void draft_drop(struct draft *draft)
{
	if (*draft->name)
		unlinkat(draft->dir_fd, draft->name, 0);
	*draft->name = '\0';
	fd_drop(&draft->fd);
}

int file_replace(int dir_fd, const char *name, mode_t mode, const void *bytes, size_t len)
{
	CLEANUP(draft_drop) struct draft draft = DRAFT_NONE;
	int err = draft_open(dir_fd, mode, &draft);
	if (!err)
		err = file_write_all(draft.fd, bytes, len);
	return err ? err : draft_publish(&draft, name);
}

struct fd_path fd_path(int fd)
{
	struct fd_path path;
	(void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}
