/* A count or a miss in the resolver's queue. */
#pragma once
#include "collect/resolver.h"

struct pending {
	struct pending *next;
	size_t size;
	struct window *window;
	struct count_key key;
	struct count_value value;
	struct raw_stack kernel, user;
	const struct miss_record *miss;
	const struct context *context;
	struct process *process; /* From the first attempt. */
	struct region *awaited;
	struct detour *detour;
	bool has_labels, has_files;
	struct label_answer labels;
	uint64_t storage[]; /* The frames, the miss and the context. */
};

static inline bool has_user_stack(const struct count_key *key)
{
	return key->user_stack != STACK_ID_NONE && key->user_stack != STACK_ID_KERNEL_THREAD;
}
