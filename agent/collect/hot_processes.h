/*
 * Tells the kernel the mappings of processes that keep missing, so that it can walk them by itself.
 * Only mappings that samples ran through go in; a short-lived process never does.
 */
#pragma once
#include "collect/hot_chunks.h"
#include "process/process.h"

struct hot_processes;

/* One frame of a resolved stack. */
struct placed_frame {
	struct region *region; /* NULL for a runtime's frame, and for a mark among those. */
	struct frame frame;
};

struct hot_processes *hot_processes_new(const struct sampler_layout *layout,
					struct hot_chunks *chunks);
void hot_processes_free(struct hot_processes *hot);

void hot_processes_note_miss(struct hot_processes *hot, struct process *process,
			     const struct placed_frame *frames, size_t nr_frames);
/* The kernel walked a stack of @process by itself. */
void hot_processes_note_hit(struct hot_processes *hot, const struct process *process,
			    uint64_t time_ns);

/* Writes what was noted to the kernel, and takes out what has been replaced or has ended. */
void hot_processes_sync(struct hot_processes *hot);

struct table_use hot_processes_use(const struct hot_processes *hot);
