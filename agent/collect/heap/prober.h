/* Finds the allocators that a process has mapped, and sets their probes. It belongs on a worker. */
#pragma once
#include "base/buffer.h"
#include "binary/library.h"
#include "collect/heap/uprobes.h"

/* What all scans share, from any thread: the programs, and what is known of each file. */
struct prober;

/* Keeps copies of the descriptors. NULL, with errno set, if there are none left. */
struct prober *prober_new(const struct uprobe_programs *programs);
struct prober *prober_share(struct prober *prober);
void prober_release(struct prober *prober);

struct probed_file {
	struct file_stamp stamp;
	struct uprobes uprobes;
};

struct probed_files {
	struct probed_file *items;
	size_t len, cap;
};

void probed_files_drop(struct probed_files *files);

struct scan {
	pid_t pid;
	VEC(char *) expected;	    /* Paths of files that it may map later. */
	struct probed_files probed; /* From earlier scans; this one adds to them. */

	bool has_ended, has_allocator;
	uint32_t blind_spots; /* A bit for each enum blind_spot. */
	int err;	      /* Why a file could not be read or probed, */
	char failed_file[64]; /* and which. */
};

void prober_scan(struct prober *prober, struct scan *scan);
void scan_drop(struct scan *scan);

/* Adds the files in which a process that is about to run @command may find its allocator. */
void scan_expect_command(struct scan *scan, char *const *command);
