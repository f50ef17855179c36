/* Walks over the slices of a query. All walks of one scan see the history as it was at one moment.
 */
#pragma once
#include "store/block.h"

struct store {
	struct database database;
};

struct scan {
	struct database *database;
	const struct store_query *query;
	uint64_t until_ns;
	bool takes_touching;	/* Every slice that touches the range, wherever its middle is. */
	struct profile *header; /* That of the range's last block; NULL if there is none. */
	struct store_coverage coverage; /* Of the last walk. */
};

struct visitor {
	bool reads_samples;
	/* The groups that the query selects are wanted. A failure ends the walk. */
	int (*visit)(void *context, const struct block_reader *block);
	void (*leave_block)(void *context); /* Optional. */
	void *context;
};

void scan_begin(struct scan *out, struct store *store, const struct store_query *query);
int scan_walk(struct scan *scan, const struct visitor *visitor);
/* Returns @err, or what went wrong before, with the reason in @problem. */
int scan_end(struct scan *scan, int err, struct buffer *problem);

/* Which of the block's columns has the scan's sample type number @type; -1 if none. */
int scan_column(const struct scan *scan, const struct block_reader *block, unsigned type);
bool stored_slice_is_wanted(const struct stored_slice *slice);
