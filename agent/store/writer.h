/*
 * Writes the local history. One thread of one process does, and only it removes anything. Calls
 * return -errno with the cause and the remedy appended to @problem; the next one tries afresh.
 */
#pragma once
#include "labels/list.h"
#include "profile/profile.h"

struct store_limits {
	uint64_t bytes, age_ns;
};

struct store_writer;

/* Touches no file yet. */
struct store_writer *store_writer_new(const char *data_dir, struct store_limits limits);
void store_writer_free(struct store_writer *writer);
DEFINE_DROP(store_writer)
void store_writer_set_limits(struct store_writer *writer, struct store_limits limits);

struct store_window {
	/* Its duration is the time that was profiled. With no samples it only adds that time. */
	const struct profile *profile;
	/* Optional. These replace the samples' own labels; an empty value removes one. */
	const struct label_list *labels;
};

/* Returns how many bytes the window took. */
int64_t store_write(struct store_writer *writer, const struct store_window *window,
		    struct buffer *problem);
/* Does one piece of removing and coarsening, if any is due. Returns 1 if there may be more. */
int store_tidy(struct store_writer *writer, struct buffer *problem);
uint64_t store_disk_bytes(const struct store_writer *writer);
