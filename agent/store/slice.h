/*
 * The samples of a stretch of time. Its stacks are nodes of its block's tree. Its labels are its
 * own, so values that never come back, such as a trace's id, cost nothing once it is gone.
 */
#pragma once
#include "base/cursor.h"
#include "profile/periods.h"
#include "store/tree.h"

struct span {
	uint64_t start_ns, end_ns, profiled_ns;
	uint64_t windows, lost_samples;
};

void span_add(struct span *total, const struct span *more);

/* One that is being summed. */
struct slice {
	struct span span;
	struct mean_period period; /* Not the block's: thinning changes it with each window. */
	struct profile *labels;	   /* Only its strings and label sets. */
	struct pairs rows;	   /* A label set and a node. */
	unsigned nr_values;
	struct value_list values; /* nr_values for each row. */
};

struct slice slice_new(unsigned nr_values);
void slice_add(struct slice *slice, uint32_t label_set, uint32_t node, const int64_t *values);
size_t slice_memory(const struct slice *slice);
void slice_drop(struct slice *slice);

static inline int64_t *slice_values(const struct slice *slice, uint32_t row)
{
	return &slice->values.items[(size_t)row * slice->nr_values];
}

/* @labels gets the span, the label sets and their totals: all that a timeline needs. */
void slice_encode(const struct slice *slice, struct buffer *labels, struct buffer *samples);

/* The rows that have one label set. */
struct group {
	struct label_list labels; /* Borrowed from the slice. */
	uint32_t first_row, nr_rows;
	int64_t totals[PROFILE_MAX_TYPES];
	bool is_wanted; /* For the reader to change. */
};

/* One that was read back. All zeros is an empty one, and decoding replaces what it held. */
struct stored_slice {
	struct span span;
	int64_t period;
	unsigned nr_values;
	uint32_t nr_rows;
	VEC(struct group) groups;
	VEC(char *) strings;
	VEC(struct label_pair) pairs;
	VEC(uint32_t) nodes;
	VEC(int64_t) values; /* One column after another. */
};

/* The slice points into @in. Its span gets all but the start and the end. */
bool slice_decode_labels(struct cursor in, unsigned nr_values, struct stored_slice *slice);
bool slice_decode_samples(struct cursor in, uint32_t nr_nodes, struct stored_slice *slice);
void stored_slice_drop(struct stored_slice *slice);

/* How a stored slice is added to one that is being summed. */
struct slice_recipe {
	/* For each value of the target, its column in the source; -1 adds nothing. */
	int columns[PROFILE_MAX_TYPES];
	const char *const *labels; /* Ends with NULL. */
	bool keeps_labels;	   /* Only those are kept; otherwise all but those. */
};

/* Adds the wanted groups' rows, but not the span. */
void slice_add_stored(struct slice *slice, const struct stored_slice *source, struct graft *graft,
		      const struct slice_recipe *recipe);
