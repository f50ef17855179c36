/* The processes whose heaps are watched: sets and removes their probes, and knows what those miss.
 */
#pragma once
#include "base/loop.h"
#include "bpf/probe_records.h"
#include "collect/heap/prober.h"
#include "profile/profile.h"

#define MAX_WATCHED_PROCESSES 64

struct watcher;

/* Takes the reference to @prober. @allocated_fd is the kernel's table of bytes by pid. */
int watcher_new(struct loop *loop, struct prober *prober, int allocated_fd, struct watcher **ret);
void watcher_free(struct watcher *watcher);

/* A process that has not run yet, or not lately. It may be about to run @command. */
void watcher_adopt(struct watcher *watcher, pid_t pid, char *const *command);
/* Whether an adopted process is still without its probes. */
bool watcher_is_adopting(const struct watcher *watcher);

void watcher_notice(struct watcher *watcher, const struct heap_notice *notice);
void watcher_dismiss(struct watcher *watcher, pid_t pid);

/* Removes all probes, or sets them again. Blocks from before a pause count until it ends. */
void watcher_set_paused(struct watcher *watcher, bool is_paused);

enum block_fate {
	BLOCK_IN_USE,
	BLOCK_LEFT_AT_EXIT, /* By a process that ended just now. */
	BLOCK_GONE,
};

enum block_fate watcher_judge(const struct watcher *watcher, const struct live_block *block);

/* Says in @profile's comments, and once in the log, what it cannot have seen. */
void watcher_annotate(struct watcher *watcher, struct profile *profile);
