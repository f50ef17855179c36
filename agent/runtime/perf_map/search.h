/* Finds a process's perf map, under its own root and by the pid that it knows itself by. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* What is kept of the process, so that a map written as it ends can still be found. */
struct perf_owner {
	int64_t started_wall_ns;
	pid_t own_pid; /* Zero until it and the rest have been read. */
	uid_t user;
	uint32_t mount_ns;
};

/*
 * Returns a descriptor; -EALREADY if the map is the file at @open_fd; -EPERM if another user's or
 * -ESTALE if an earlier process's lies there; or another -errno. @pid is 0 once the process is
 * gone.
 */
int perf_map_search(struct perf_owner *owner, pid_t pid, int open_fd);
