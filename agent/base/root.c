#include "base/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/units.h"

uint32_t root_namespace_of(pid_t task)
{
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/ns/mnt", task);
	struct stat info;
	return stat(path, &info) ? 0 : info.st_ino;
}

static int open_root_of(pid_t task, uint32_t mount_ns)
{
	if (task <= 0 || root_namespace_of(task) != mount_ns)
		return -ESRCH;
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/root", task);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int root_open(uint32_t mount_ns, pid_t *task)
{
	const pid_t likely[] = { *task, getpid() };
	for (size_t i = 0; i < 2; i++) {
		int fd = open_root_of(likely[i], mount_ns);
		if (fd >= 0) {
			*task = likely[i];
			return fd;
		}
	}
	CLEANUP(dir_drop) DIR *proc = opendir("/proc");
	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		uint64_t pid;
		int fd = parse_count(entry->d_name, &pid) ? -1 : open_root_of((pid_t)pid, mount_ns);
		if (fd >= 0) {
			*task = (pid_t)pid;
			return fd;
		}
	}
	return -ESRCH;
}

int root_resolve(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	/* EAGAIN means that a rename or a mount somewhere raced with a "..". */
	for (int attempt = 0; attempt < 8; attempt++) {
		int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			return fd < 0 ? -errno : fd;
	}
	return -EAGAIN;
}

static int copy_to_high_number(int fd)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	return fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(limit.rlim_cur / 2, 2048));
}

void root_prepare(void)
{
	CLEANUP(fd_drop) int any = open("/", O_PATH | O_CLOEXEC);
	int high = copy_to_high_number(any);
	fd_drop(&high);
}

/* Takes @fd, and returns the same file under a high number if there is one to be had. */
static int set_apart(int fd)
{
	int high = copy_to_high_number(fd);
	if (high < 0)
		return fd;
	close(fd);
	return high;
}

int root_reopen(int path_fd)
{
	struct stat info;
	if (fstat(path_fd, &info))
		return -errno;
	if (!S_ISREG(info.st_mode))
		return -ENOEXEC;
	/* O_NONBLOCK: the owner of a lease must not be able to hold us up. */
	int fd = open(fd_path(path_fd).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : set_apart(fd);
}

int root_open_file(int root_fd, const char *path)
{
	CLEANUP(fd_drop) int path_fd = root_resolve(root_fd, path);
	return path_fd < 0 ? path_fd : root_reopen(path_fd);
}
