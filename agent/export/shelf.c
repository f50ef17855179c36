#include "export/shelf.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

int shelf_open(const char *path)
{
	int err = file_make_dirs(path, 0750);
	if (err)
		return err;
	CLEANUP(fd_drop) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || faccessat(fd, ".", W_OK | X_OK, AT_EACCESS))
		return -errno;
	return fd_move(&fd);
}

bool shelf_is_gone(int dir_fd)
{
	struct stat info;
	return fstat(dir_fd, &info) || !info.st_nlink;
}

void shelf_scan(int dir_fd, void (*visit)(void *context, const char *name), void *context)
{
	CLEANUP(fd_drop) int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(dir_drop) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		return;
	fd_move(&fd);
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (text_starts_with(entry->d_name, DRAFT_PREFIX))
			unlinkat(dir_fd, entry->d_name, 0);
		else
			visit(context, entry->d_name);
	}
}

uint64_t shelf_room_of(int dir_fd, const char *name)
{
	struct stat info;
	if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) || !S_ISREG(info.st_mode))
		return 0;
	return shelf_room_for(info.st_size);
}
