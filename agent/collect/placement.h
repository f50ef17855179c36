/* Finds, for each user frame of a sample, the code that was at its address at its time. */
#pragma once
#include "collect/hot_processes.h"
#include "collect/late_walk.h"
#include "collect/stack_store.h"
#include "process/binder.h"
#include "runtime/vm_table.h"

struct placement {
	struct binder *binder;
	struct vm_table *vms;
	const struct settings *settings;
	struct rule_cache *rules; /* Or NULL. */

	const struct count_value *value;
	struct file_access access;
	bool is_last_chance;		      /* Cut the stack rather than wait for a file. */
	const struct walk_state *resume_from; /* After a detour; else NULL. */

	struct region *awaited;
	enum stack_end end;
	struct vm *vm; /* Whose frames are among these; borrowed. */
	struct walk_state claimed_at;
	bool is_claimed;
	uint32_t max_frames;
	size_t nr_frames;
	struct placed_frame frames[MAX_FRAMES];
};

/*
 * Sets the frames and the end, after finishing the walk if there is a @miss. Or returns -EAGAIN
 * and sets `awaited`; or -EINPROGRESS, with the frames up to `claimed_at`, if it takes a detour.
 */
int place_stack(struct placement *placement, struct raw_stack stack,
		const struct miss_record *miss);

/* As late_walk's find_code, for a placement as @context. It sets `awaited` if it must wait. */
enum walk_end placement_find_code(void *context, __u64 address, struct code_lookup *ret);

/*
 * Starts to open every file that the copied stack points into. A walk would come upon them one by
 * one, and a short-lived process's files may be gone by then.
 */
void open_files_ahead(struct placement *placement, const struct miss_record *miss);

/*
 * Notices a runtime among those files, for a stack that does not get past its JIT's code. Returns
 * -EAGAIN and sets `awaited` while one of them is being opened.
 */
int search_for_runtime(struct placement *placement, struct process *process,
		       const struct miss_record *miss);
