/* Merges old blocks into one of the next level. */
#pragma once
#include "store/block.h"

struct coarsening {
	unsigned level;	    /* Of the blocks that are merged. */
	uint64_t before_ns; /* Only periods that have ended by then. */
	uint64_t period_ns; /* The new block's slices start within one of these. */
	uint64_t max_bytes; /* Of the blocks that make one new block. */
};

/* As part of a transaction, makes one block. False if there was nothing to merge. */
bool coarsen(struct database *database, const struct coarsening *what);
