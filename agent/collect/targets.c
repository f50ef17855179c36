#include "collect/targets.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/log.h"

#define MAX_ENLIST_PASSES 64
#define MAX_CGROUPS_LISTED 4096

/* Takes a folder, or a path as /proc/PID/cgroup prints it. NULL if it is no cgroup. */
static char *find_cgroup_folder(const char *given, bool *ret_unified)
{
	static const char *const prefixes[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/" };
	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		CLEANUP(memory_drop) char *folder = must_format("%s%s/.", prefixes[i], given);
		struct statfs filesystem;
		if (statfs(folder, &filesystem))
			continue;
		*ret_unified = filesystem.f_type == CGROUP2_SUPER_MAGIC;
		if (*ret_unified || filesystem.f_type == CGROUP_SUPER_MAGIC)
			return MOVE(folder);
	}
	return NULL;
}

/* The number of the v1 hierarchy that has one of @controllers, a list with commas; or 0. */
static uint64_t hierarchy_with(const char *controllers)
{
	CLEANUP(buffer_drop) struct buffer lines = { 0 };
	if (file_read("/proc/self/cgroup", MIB, &lines))
		return 0;
	const struct mntent wanted = { .mnt_opts = (char *)controllers };
	for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));) {
		uint64_t hierarchy = strtoull(strsep(&line, ":"), NULL, 10);
		char *names = strsep(&line, ":");
		for (const char *name; hierarchy && (name = strsep(&names, ","));)
			if (hasmntopt(&wanted, name))
				return hierarchy;
	}
	return 0;
}

static uint64_t find_legacy_hierarchy(dev_t device)
{
	CLEANUP(stream_drop) FILE *mounts = fopen("/proc/self/mounts", "re");
	struct mntent mount;
	char strings[2 * PATH_MAX];
	while (mounts && getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		struct stat info;
		if (strcmp(mount.mnt_type, "cgroup") == 0 && !stat(mount.mnt_dir, &info) &&
		    info.st_dev == device)
			return hierarchy_with(mount.mnt_opts);
	}
	return 0;
}

static int describe_cgroup(const char *given, struct cgroup_target *ret)
{
	bool unified;
	CLEANUP(memory_drop) char *folder = find_cgroup_folder(given, &unified);
	struct stat info;
	if (!folder || stat(folder, &info))
		return log_failure(
			-ENOENT,
			"--cgroup: %s is not a cgroup; give a folder under /sys/fs/cgroup, or a path from /proc/PID/cgroup",
			given);
	*ret = (struct cgroup_target){ info.st_ino,
				       unified ? 0 : find_legacy_hierarchy(info.st_dev) };
	if (!unified && !ret->hierarchy)
		return log_failure(
			-ENOENT,
			"--cgroup: cannot tell which hierarchy %s is in; give a cgroup of the unified hierarchy",
			given);
	return 0;
}

int targets_describe(const struct sampling_options *options, struct settings *settings)
{
	settings->legacy_hierarchy = hierarchy_with("pids");
	if (!settings->legacy_hierarchy)
		settings->legacy_hierarchy = hierarchy_with("name=systemd");
	VEC_EACH(pid, &options->pids) {
		struct process_status status;
		if (procfs_read_status(*pid, &status))
			return log_failure(
				-ESRCH,
				"--pid: there is no process %d in this PID namespace; find it with `ps`",
				*pid);
		if (status.process != *pid)
			return log_failure(-ESRCH, "--pid: %d is a thread; give its process, %d",
					   *pid, status.process);
		settings->has_pid_targets = true;
	}
	VEC_EACH(path, &options->cgroups) {
		int err = describe_cgroup(*path,
					  &settings->cgroup_targets[settings->nr_cgroup_targets++]);
		if (err)
			return err;
	}
	return 0;
}

static uint64_t pid_bit(pid_t pid, uint64_t bits)
{
	return bits << (pid % PIDS_PER_WORD * 2);
}

static bool has_mark(const __u64 *pid_bits, pid_t pid, uint64_t bits)
{
	return __atomic_load_n(&pid_bits[pid / PIDS_PER_WORD], __ATOMIC_RELAXED) &
	       pid_bit(pid, bits);
}

static void mark(__u64 *pid_bits, pid_t pid, struct pid_list *out)
{
	__u64 *word = &pid_bits[pid / PIDS_PER_WORD];
	__atomic_fetch_or(word, pid_bit(pid, PID_NAMED), __ATOMIC_RELAXED);
	vec_push(out, pid);
}

/* Returns whether it found any: those may have forked before they were marked. */
static bool mark_children(__u64 *pid_bits, struct pid_list *out)
{
	CLEANUP(vec_drop) struct pid_list all = { 0 };
	procfs_list("/proc", &all);
	size_t before = out->len;
	VEC_EACH(pid, &all) {
		struct process_status status;
		if (!has_mark(pid_bits, *pid, PID_NAMED | PID_FORKED) &&
		    !procfs_read_status(*pid, &status) &&
		    has_mark(pid_bits, status.parent, PID_NAMED | PID_FORKED))
			mark(pid_bits, *pid, out);
	}
	return out->len > before;
}

static void list_members(const char *folder, struct pid_list *out)
{
	CLEANUP(memory_drop) char *path = must_format("%s/cgroup.procs", folder);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (file_read(path, 32 * MIB, &text))
		return;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);
		if (pid > 0)
			vec_push(out, pid);
	}
}

static void list_cgroup_tree(const char *given, struct pid_list *out)
{
	bool unified;
	CLEANUP(vec_drop) VEC(char *) folders = { 0 };
	vec_push(&folders, find_cgroup_folder(given, &unified));
	for (size_t next = 0; next < folders.len && folders.items[next]; next++) {
		CLEANUP(memory_drop) char *folder = folders.items[next];
		list_members(folder, out);
		CLEANUP(dir_drop) DIR *dir = opendir(folder);
		for (const struct dirent *entry; dir && (entry = readdir(dir));)
			if (entry->d_type == DT_DIR && *entry->d_name != '.' &&
			    folders.len < MAX_CGROUPS_LISTED)
				vec_push(&folders, must_format("%s/%s", folder, entry->d_name));
	}
}

void targets_enlist(const struct sampling_options *options, __u64 *pid_bits, struct pid_list *out)
{
	if (!options->pids.len && !options->cgroups.len)
		procfs_list("/proc", out);
	VEC_EACH(path, &options->cgroups)
		list_cgroup_tree(*path, out);
	VEC_EACH(pid, &options->pids)
		mark(pid_bits, *pid, out);
	for (int pass = 0;
	     options->pids.len && pass < MAX_ENLIST_PASSES && mark_children(pid_bits, out); pass++)
		;
}
