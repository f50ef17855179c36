/*
 * Finds the sampled processes that say which request a thread works for, and tells the kernel where
 * to read that. What else they publish goes into their struct process. For the loop's thread.
 */
#pragma once
#include "base/loop.h"
#include "process/process.h"

struct publishers_options {
	int map_fd;
	uint32_t map_capacity;
	volatile struct control *control;
	struct watch on_progress; /* Fires when a look has ended. */
};

/* Every function but the first takes NULL, which finds nothing. */
struct publishers;

int publishers_new(struct loop *loop, const struct publishers_options *options,
		   struct publishers **ret);
void publishers_free(struct publishers *table);

/* For each sample. -EAGAIN during the first look at @process, or one that is to find new keys. */
int publishers_prepare(struct publishers *table, struct process *process);
/* For each piece of code that a sample of @process ran through. */
void publishers_notice(struct publishers *table, const struct process *process,
		       const struct region *region);
void publishers_receive(struct publishers *table, const struct context_record *record);

/* Whether @process has been found to publish anything. */
bool publishers_know_of(const struct publishers *table, const struct process *process);
/* All zeros if @process publishes nothing. */
struct publisher_info publishers_info(const struct publishers *table,
				      const struct process *process);

/* Starts the looks that are due, and forgets processes that have gone. */
void publishers_sync(struct publishers *table);
