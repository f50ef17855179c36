/* What a heap profile cannot have seen. Without word of that, it would seem to show no leak. */
#pragma once
#include "base/intern.h"
#include "bpf/records.h"
#include "collect/heap/prober.h"
#include "profile/profile.h"

/* How much of one process's heap is seen. */
struct sight {
	pid_t pid;
	char name[THREAD_NAME_SIZE];
	bool was_scanned, has_allocator, is_counted;
	uint32_t blind_spots;
	int err;
	char failed_file[64];
	/* Its anonymous memory beside the bytes that were seen allocated, since a baseline. */
	bool has_baseline;
	unsigned nr_headless_looks;
	uint64_t first_resident, first_allocated, growth, allocated;
};

void sight_note_scan(struct sight *sight, const struct scan *scan);
/* @allocated is a running total. This reads a file of /proc that never waits for the process. */
void sight_note_memory(struct sight *sight, uint64_t allocated);

/* All zeros is empty. */
struct blindness {
	struct intern notes; /* For the next profile. */
	struct intern logged;
	uint64_t nr_too_short; /* Processes that ended before their probes were set. */
	bool is_full;
};

void blindness_note(struct blindness *blindness, struct sight *sight, bool has_ended);
/* Moves the notes into @profile's comments. */
void blindness_tell(struct blindness *blindness, struct profile *profile);
void blindness_drop(struct blindness *blindness);
