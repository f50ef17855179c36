/* A block is a run of slices of one type that share a tree. It is removed or coarsened whole. */
#pragma once
#include "store/database.h"
#include "store/packing.h"
#include "store/parts.h"
#include "store/slice.h"

struct level {
	uint64_t slice_ns;	    /* Zero: each window is a slice. */
	uint64_t block_ns;	    /* A block's slices start within one such period. */
	uint64_t kept_ns;	    /* Before they go to the next level. */
	const char *const *dropped; /* Labels that the level does not have. Ends with NULL. */
};

#define NR_LEVELS 3
extern const struct level levels[NR_LEVELS];

/* Reads a block's slices in the order in which they were written. */
struct block_reader {
	struct database *database;
	int64_t id, slice_id;
	struct profile *header;
	struct rows rows;
	struct stored_slice slice;
	struct stored_tree stored; /* Once the first samples have been read. */
	struct unpacker unpacker;
	struct buffer label_bytes, bytes;
	uint64_t damaged_slices;
};

/* Only slices that touch the range. A damaged header makes every slice damaged. */
void block_reader_open(struct block_reader *out, struct database *database, int64_t id,
		       struct cursor header, uint64_t since_ns, uint64_t until_ns);
/* Moves to the next slice that is not damaged, and reads its labels. */
bool block_reader_next(struct block_reader *reader);
/* False if they, or the tree that they need, are damaged. */
bool block_reader_read_samples(struct block_reader *reader);
void block_reader_drop(struct block_reader *reader);

/* A slice as it is stored. */
struct packed_slice {
	uint64_t start_ns, end_ns;
	struct buffer labels, samples, parts;
};

struct packed_slice slice_pack(const struct slice *slice);
void packed_slice_add_parts(struct packed_slice *slice, const struct tree *tree,
			    struct tree_mark since);
size_t packed_slice_size(const struct packed_slice *slice);
void packed_slice_drop(struct packed_slice *slice);

/* Blocks give way in the order of their rank, which follows the writing and not the clock. */
#define RANK_OLDEST 0
#define RANK_NEWEST (-1)

/* These are parts of a transaction. The first returns the block's id. */
int64_t block_create(struct database *database, const char *type, const struct buffer *header,
		     unsigned level, int64_t rank);
void block_append(struct database *database, int64_t id, uint32_t place,
		  const struct packed_slice *slice);
void block_remove(struct database *database, int64_t id);
