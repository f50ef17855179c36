#include "process/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/root.h"

/* An overlay may put a layer's number in the high bits. */
static bool is_same_inode(const struct file_search *search, const struct stat *info)
{
	return (uint32_t)info->st_ino == (uint32_t)search->mapping.inode;
}

enum proof {
	SAME_INODE,
	SAME_INODE_AND_DEVICE, /* For a root that was not the process's. */
	SAME_PATH, /* For a live mapping: after a copy-up an overlay shows another inode. */
};

static bool has_path(const struct file_search *search, int fd)
{
	char path[PATH_MAX];
	size_t len = strlen(search->mapping.path);
	ssize_t got = readlink(fd_path(fd).text, path, sizeof(path));
	return got == (ssize_t)len && memcmp(path, search->mapping.path, len) == 0;
}

/* Takes @result, a descriptor or -errno. */
static int accept_file(const struct file_search *search, int result, enum proof proof,
		       struct found_file *ret)
{
	CLEANUP(fd_drop) int fd = result;
	struct stat info;
	if (fd < 0)
		return result;
	if (fstat(fd, &info) || !S_ISREG(info.st_mode))
		return -ENOENT;
	if (!is_same_inode(search, &info) && !(proof == SAME_PATH && has_path(search, fd)))
		return -ENOENT;
	if (proof == SAME_INODE_AND_DEVICE && info.st_dev != search->mapping.device)
		return -ENOENT;
	*ret = (struct found_file){
		.path_fd = fd_move(&fd),
		.stamp = file_stamp_of(&info),
		.through_mapping = proof == SAME_PATH,
		.has_mapped_inode = is_same_inode(search, &info),
	};
	return 0;
}

static int open_mapping(const struct file_search *search, pid_t task, uint64_t start, uint64_t end,
			struct found_file *ret)
{
	char path[80];
	(void)snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, task, start,
		       end);
	int fd = open(path, O_PATH | O_CLOEXEC);
	return accept_file(search, fd < 0 ? -errno : fd, SAME_PATH, ret);
}

static int try_thread_mapping(struct file_search *search, struct found_file *ret)
{
	return open_mapping(search, search->thread, search->mapping.start, search->mapping.end,
			    ret);
}

static int try_process_mapping(struct file_search *search, struct found_file *ret)
{
	if (search->pid == search->thread)
		return -ENOENT;
	return open_mapping(search, search->pid, search->mapping.start, search->mapping.end, ret);
}

/* A child that only forked has its parent's mappings. */
static int try_parent_mapping(struct file_search *search, struct found_file *ret)
{
	return open_mapping(search, search->parent, search->mapping.start, search->mapping.end,
			    ret);
}

/* The kernel may have split the mapping, or merged it with a neighbour, since it was reported. */
static int try_reshaped_mapping(struct file_search *search, struct found_file *ret)
{
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/map_files", search->pid);
	CLEANUP(dir_drop) DIR *dir = opendir(path);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		char *dash;
		uint64_t start = strtoull(entry->d_name, &dash, 16);
		uint64_t end = *dash == '-' ? strtoull(dash + 1, NULL, 16) : 0;
		if (start < search->mapping.end && end > search->mapping.start)
			return open_mapping(search, search->pid, start, end, ret);
	}
	return -ENOENT;
}

static int open_in_root(struct file_search *search, pid_t task, struct found_file *ret)
{
	CLEANUP(fd_drop) int root = root_open(search->mount_ns, &task);
	if (root < 0)
		return root;
	int err = accept_file(search, root_resolve(root, search->mapping.path), SAME_INODE, ret);
	if (!err)
		search->root_task = task;
	return err;
}

/* Tasks of one namespace can have different roots, so the nearest relatives come first. */
static int try_namespace_roots(struct file_search *search, struct found_file *ret)
{
	const pid_t tasks[] = { search->root_task, search->thread, search->parent };
	int err = -ENOENT;
	for (size_t i = 0; err && i < ARRAY_LEN(tasks); i++)
		if (tasks[i] && root_namespace_of(tasks[i]) == search->mount_ns)
			err = open_in_root(search, tasks[i], ret);
	return err;
}

static int try_own_root(struct file_search *search, struct found_file *ret)
{
	CLEANUP(fd_drop) int root = open("/", O_PATH | O_CLOEXEC);
	return accept_file(search, root_resolve(root, search->mapping.path), SAME_INODE_AND_DEVICE,
			   ret);
}

static int try_any_namespace_root(struct file_search *search, struct found_file *ret)
{
	return open_in_root(search, 0, ret);
}

int mapped_file_find(struct file_search *search, struct found_file *ret)
{
	static int (*const attempts[])(struct file_search *, struct found_file *) = {
		try_thread_mapping, try_process_mapping,  try_namespace_roots,	  try_own_root,
		try_parent_mapping, try_reshaped_mapping, try_any_namespace_root,
	};
	if (!search->thread)
		search->thread = search->pid;
	if (!search->mount_ns)
		search->mount_ns = root_namespace_of(search->thread);
	bool refused = false;
	for (size_t i = 0; i < ARRAY_LEN(attempts); i++) {
		int err = attempts[i](search, ret);
		if (!err)
			return 0;
		refused |= err == -EACCES || err == -EPERM;
	}
	return refused ? -EACCES : -ENOENT;
}
