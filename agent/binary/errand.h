/* Work for one binary on a worker, which the loop stops waiting for if its filesystem hangs. */
#pragma once
#include "binary/binary.h"

#define MAX_ERRANDS 512

/* Each filesystem has two lanes of each kind, so that a small file never waits for a large one. */
enum lane_kind {
	LANE_FILES,
	LANE_NAMES, /* One for each container too, whose other filesystems a search may touch. */
	LANE_KERNEL,
};

struct errand_type {
	/* On a worker. It must not touch the binary. */
	void (*run)(struct errand *errand);
	/* On the loop: the first if the errand seems stuck, the second if it ever ends. */
	void (*give_up)(struct errand *errand);
	void (*finish)(struct errand *errand);
	/* Releases what the rest of the errand holds. */
	void (*drop)(struct errand *errand);
};

/* The first member of a larger struct on the heap. */
struct errand {
	struct job job;
	const struct errand_type *type;
	struct binary *binary;
	struct cache *cache;
	pulse due_ns;
	bool given_up;
	struct problem problem;
};

int errands_init(struct library *library);
void errands_drop(struct library *library);

/* Takes @errand. False if it will never run or be finished, since too many are waiting. */
bool errand_start(struct errand *errand, const struct errand_type *type, struct binary *binary,
		  enum lane_kind lane);

/* Closes a foreign descriptor, which can block. */
void errand_close(struct library *library, int fd, const struct file_stamp *stamp);
