/* The host's build of the walkers: it finishes a walk from the copy of the stack in a miss record.
 */
#pragma once
#include <stddef.h>

#include "bpf/records.h"
#include "runtime/runtime.h"

/* Where the rules for an address are. */
struct code_lookup {
	const union chunk_cell *cells; /* NULL if it has none. */
	size_t nr_cells;
	__u64 code_address;
};

#define RULE_CACHE_BITS 10

/* Of return addresses, which recur. */
struct rule_cache {
	struct cached_rule places[1 << RULE_CACHE_BITS];
};

struct late_walk {
	const struct miss_record *miss; /* Its pages follow it. */
	const struct walk_state *from;	/* NULL for the miss's own. */
	__u64 address_mask;
	/*
	 * Fills an all-zero @ret and returns WALK_GOES_ON, or ends the walk: with WALK_UNSUPPORTED
	 * after this frame, with anything else before it.
	 */
	enum walk_end (*find_code)(void *context, __u64 address, struct code_lookup *ret);
	void *context;

	struct frame *frames;
	__u32 nr_frames, max_frames; /* New frames go after the first nr_frames. */
	/* For a walk on a worker thread, which may read the process. */
	const struct attachment *runtime;
	struct target_memory *memory;
	bool has_run_on;	  /* The thread has, so its stack is read only from the copy. */
	bool starts_ahead;	  /* With the interpreter's frames, as the kernel does. */
	struct rule_cache *rules; /* Or NULL. */

	struct walk_state stopped_at;
};

enum walk_end late_walk_run(struct late_walk *late);

/* The kind of rule at a place, for a stack that was walked without tables. */
enum rule_kind late_walk_rule_kind(const struct code_lookup *code);
