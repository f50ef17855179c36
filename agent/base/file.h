/* Whole files. Everything returns 0 or -errno, and logs nothing. */
#pragma once
#include <stddef.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Both append to @out, and give -EFBIG for more than @limit bytes. */
int file_read_fd(int fd, size_t limit, struct buffer *out);
int file_read(const char *path, size_t limit, struct buffer *out);

int file_write_all(int fd, const void *bytes, size_t len);

/* A file with no name that holds @bytes, to be read from its start: a descriptor, or -errno. */
int file_in_memory(const void *bytes, size_t len);

/* Like `mkdir -p`; @mode applies to the last folder only. */
int file_make_dirs(const char *path, mode_t mode);

struct fd_path {
	char text[32];
};

/* A path to the very file that @fd is open on, for calls that take no descriptor. */
struct fd_path fd_path(int fd);

/*
 * A draft is a file with no name yet, so a failure or a kill leaves nothing half written.
 * Where a filesystem has no unnamed files, it is a hidden one that starts with DRAFT_PREFIX.
 */
#define DRAFT_PREFIX ".wick-draft-"

struct draft {
	int fd;	    /* Open for reading and writing. */
	int dir_fd; /* Borrowed. */
	char name[32];
};

#define DRAFT_NONE ((struct draft){ .fd = -1 })

int draft_open(int dir_fd, mode_t mode, struct draft *ret);
/* Replaces @name in one step. The descriptor stays open. */
int draft_publish(struct draft *draft, const char *name);
void draft_drop(struct draft *draft);

/* Writes a draft and publishes it. */
int file_replace(int dir_fd, const char *name, mode_t mode, const void *bytes, size_t len);
