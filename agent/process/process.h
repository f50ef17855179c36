/* One program in one process: from fork or exec to the next exec or the end. */
#pragma once
#include "base/buffer.h"
#include "bpf/records.h"
#include "process/address_space.h"

struct process {
	unsigned references;
	pid_t pid, parent;
	struct process *earlier; /* Of the same pid. */
	uint64_t started_ns;	 /* 0 if that was before we looked. */
	uint64_t ended_ns;	 /* When a later one took the pid; else 0. */
	uint64_t exited_ns;	 /* When its last thread so far left, once its main thread has. */
	struct process_id id;	 /* As its samples give it; all zeros before the first. */

	char invoked_as[THREAD_NAME_SIZE]; /* Empty if it is not known. */

	/* From its OpenTelemetry process context. */
	struct {
		char *service; /* Or NULL. */
		uint32_t renamings;
		struct buffer keys; /* Of its threads' attributes, each ended by a NUL. */
	} published;

	struct address_space space;
	uint32_t files_mapped; /* Counts up with each. */
	/* From this time on its mappings are in doubt until /proc has been read; 0 if they are not.
	 */
	uint64_t doubted_from_ns;
	uint64_t read_ns; /* When /proc was last asked. */
	bool reading, unreadable;

	unsigned misses;
	bool opened_ahead;
	uint64_t searched_ns; /* When a copy of its stack was last searched for a runtime. */
};

struct process *process_new(pid_t pid, uint64_t started_ns);
struct process *process_share(struct process *process);
void process_release(struct process *process);
bool process_has_gone(const struct process *process);
