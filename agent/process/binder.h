/*
 * Binds a region to the binary behind it when a sample first needs that. An inode number proves
 * little, since files are rewritten and numbers reused, so a region is bound only by a look at the
 * file that came after it was mapped, or by an earlier one that a watch vouches for. One look
 * serves all regions that it can.
 */
#pragma once
#include "process/process.h"

struct binder;

/* The way to a process's files. */
struct file_access {
	const struct process *process;
	pid_t thread;
	uint32_t mount_ns;
};

/* @on_progress fires when a look has ended. */
int binder_new(struct loop *loop, struct library *library, struct watch on_progress,
	       struct binder **ret);
void binder_free(struct binder *binder);

/* 0 once the region's binary is ready or it is anonymous, -EAGAIN until then, or -ENOENT. */
int binder_prepare(struct binder *binder, struct region *region, const struct file_access *access);
