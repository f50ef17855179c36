/*
 * Vouches that a file is still as a look found it, so that a program that is run again and again
 * needs no look for each run. A watch is inotify's: unlike a descriptor, it keeps no mount busy.
 * Whatever cannot be watched is simply not vouched for.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "binary/library.h"

#define MAX_FILE_WATCHES 256
/* inotify misses writes beneath an overlay, and through a shared mapping until it is closed. */
#define FILE_WATCH_LIFETIME MINUTE

struct file_watches;

/* What a look found. */
struct sighting {
	uint64_t file_key;
	uint32_t mount_ns;
	struct file_stamp stamp;
};

/* A watch on its way from the loop to a worker and back. All zeros if there is none. */
struct watch_order {
	int inotify_fd, number;
	uint64_t sound_from_ns; /* Zero unless the watched file is still as it was found. */
	bool is_wanted;
};

struct file_watches *file_watches_new(void);
void file_watches_free(struct file_watches *watches);

struct watch_order file_watches_order(struct file_watches *watches, uint64_t now);
/* For any thread; it can block. @stamp is what the look found at @path_fd. */
void watch_order_fill(struct watch_order *order, int path_fd, const struct file_stamp *stamp);
/* Every order that was filled must come here. */
void file_watches_accept(struct file_watches *watches, const struct watch_order *order,
			 const struct sighting *sighting);

/* The version that a file surely had at @time_ns, which is not in the future; or NULL. */
const struct file_stamp *file_watches_vouch(struct file_watches *watches, uint64_t file_key,
					    uint32_t mount_ns, uint64_t time_ns);
