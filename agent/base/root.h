/* Files as another process sees them. These calls can block, so they belong on a worker. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* The inode number of a task's mount namespace; 0 if the task is gone or hidden. */
uint32_t root_namespace_of(pid_t task);

/*
 * The root folder of a live task of mount namespace @mount_ns, as a descriptor or -errno. Tries
 * *@task first, and leaves there the task that served. Holding it keeps a filesystem busy.
 */
int root_open(uint32_t mount_ns, pid_t *task);

/* An O_PATH descriptor or -errno. No link and no ".." in @path leads out of @root_fd. */
int root_resolve(int root_fd, const char *path);

/*
 * Opens an O_PATH descriptor for reading; -ENOEXEC for a device, a pipe or the like. The result has
 * a high number, so that the indexer child can be started without a copy of it.
 */
int root_reopen(int path_fd);

/* root_resolve(), then root_reopen(). */
int root_open_file(int root_fd, const char *path);

/*
 * Call before opening foreign files. Growing the table of descriptors takes milliseconds once there
 * are threads, and a child that starts meanwhile inherits a file that still has its low number.
 */
void root_prepare(void);
