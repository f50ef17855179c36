#include "runtime/perf_map/search.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/root.h"

/* Files are stamped by a coarse clock. */
#define STAMP_SLACK ((int64_t)(50 * MILLISECOND))

/* The last number on a line. For ids that is the one for files; for pids, the innermost. */
static long last_number(const char *status, const char *key)
{
	const char *line = strstr(status, key);
	const char *end = line ? strchr(line + 1, '\n') : NULL;
	const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
	return tab ? strtol(tab, NULL, 10) : -1;
}

static void read_owner(struct perf_owner *owner, pid_t pid)
{
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/status", pid);
	CLEANUP(buffer_drop) struct buffer status = { 0 };
	if (file_read(path, MIB, &status) || !status.len)
		return;
	long own_pid = last_number(status.data, "\nNSpid:"),
	     user = last_number(status.data, "\nUid:");
	uint32_t mount_ns = root_namespace_of(pid);
	if (own_pid > 0 && user >= 0 && mount_ns)
		*owner = (struct perf_owner){ owner->started_wall_ns, (pid_t)own_pid, user,
					      mount_ns };
}

static int check_file(const struct perf_owner *owner, int path_fd, int open_fd)
{
	struct stat info, known;
	if (fstat(path_fd, &info))
		return -errno;
	if (!fstat(open_fd, &known) && known.st_dev == info.st_dev && known.st_ino == info.st_ino)
		return -EALREADY;
	/* Anyone can write to /tmp, and in a container every run has the same pid. */
	if (info.st_uid != owner->user && info.st_uid != 0)
		return -EPERM;
	int64_t written_ns = info.st_mtim.tv_sec * (int64_t)SECOND + info.st_mtim.tv_nsec;
	return written_ns + STAMP_SLACK < owner->started_wall_ns ? -ESTALE : 0;
}

int perf_map_search(struct perf_owner *owner, pid_t pid, int open_fd)
{
	if (pid && open_fd < 0)
		read_owner(owner, pid);
	if (!owner->own_pid)
		return -ESRCH;
	CLEANUP(fd_drop) int root = root_open(owner->mount_ns, &pid);
	CLEANUP(fd_drop) int folder = root < 0 ? root : root_resolve(root, "/tmp");
	if (folder < 0)
		return folder;
	char name[32];
	(void)snprintf(name, sizeof(name), "perf-%d.map", owner->own_pid);
	/* A link is no regular file, so it is refused rather than followed. */
	CLEANUP(fd_drop) int path_fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	int err = path_fd < 0 ? -errno : check_file(owner, path_fd, open_fd);
	return err ? err : root_reopen(path_fd);
}
