/*
 * Reads the local history, also while an agent writes it. A reader serves one thread at a time and
 * is cheap, so open one for each request. Calls wait for the disk: keep them off the loop's thread.
 *
 * Each returns 0, or -errno with the cause and the remedy appended to @problem.
 */
#pragma once
#include "labels/selector.h"
#include "profile/profile.h"

struct store;

/* -ENOENT if no agent has kept history in @data_dir. */
int store_open(const char *data_dir, struct store **ret, struct buffer *problem);
void store_free(struct store *store);
DEFINE_DROP(store)

/*
 * History is a row of slices: windows at first, minutes and hours once they are old. A slice is in
 * a range if its middle is. A range that holds no middle gets the slices that it touches.
 */
struct store_query {
	const char *type;		 /* "cpu"; store_list_types() has the names. */
	uint64_t since_ns, until_ns;	 /* Wall time. An end of 0 is no end. */
	const struct selector *selector; /* NULL for every sample. */
	const struct selector *excluded; /* Optional: leaves out the samples that it matches. */
	/* Optional: asked before each slice. True ends the call with -ECANCELED. */
	bool (*is_cancelled)(void *context);
	void *context;
};

/* What an answer rests on, whatever the selector. */
struct store_coverage {
	uint64_t start_ns, end_ns; /* Of the first and the last slice; 0 if there is none. */
	uint64_t profiled_ns;	   /* The time between them that was profiled: divide by this. */
	uint64_t coarsest_ns;	   /* The longest slice. */
	uint64_t windows, lost_samples;
	uint64_t damaged_slices; /* Left out. */
	/* Optional: a label that the selector reads and that some of the slices no longer have. */
	const char *dropped_label;
};

enum store_detail {
	STORE_ADDRESSES, /* All there is. Only recent slices have addresses. */
	STORE_LINES,
	STORE_FUNCTIONS, /* The fewest distinct stacks. */
};

/* Stands for the frames that were left out of a stack to stay within `max_stacks`. */
#define STORE_RARE_FRAME "[rare calls]"
/* With this many, a merge and its result take about 25 MB. */
#define STORE_AGENT_MAX_STACKS 50000

struct store_shape {
	enum store_detail detail;
	/* The labels that samples keep, ending with NULL; NULL for all. Each one splits samples. */
	const char *const *labels;
	/*
	 * Bounds memory; 0 for no bound. Past it the rarest stacks keep their leaf and the callers
	 * they share with others, with STORE_RARE_FRAME between. Totals and flat costs stay exact.
	 */
	uint32_t max_stacks;
};

struct store_merged {
	/* With no samples if nothing matched. Its duration is the time that was profiled. */
	struct profile *profile;
	struct store_coverage coverage;
	double shortened_share;	  /* Of the total, 0 to 1: in stacks with STORE_RARE_FRAME. */
	uint64_t in_use_until_ns; /* The time of the gauges, unless that is the range's end. */
};

/*
 * Sums the range. Gauges (inuse_*) are those of the last slice in which a match has any. The caller
 * frees the profile. -E2BIG if the labels alone make more samples than `max_stacks`.
 */
int store_merge(struct store *store, const struct store_query *query,
		const struct store_shape *shape, struct store_merged *ret, struct buffer *problem);

struct store_timeline_options {
	const char *sample_type; /* "alloc_space"; NULL for the type's default. */
	const char *label;	 /* One series for each of its values; NULL for service_name. */
	uint32_t nr_steps;	 /* 1 to 4096 equal parts of the range, which must have an end. */
	uint32_t max_series;	 /* 1 to 64. The smaller ones are summed in one more series. */
};

struct store_series {
	char *name; /* The label's value, maybe empty; NULL for the sum of the smaller series. */
	double total;
	double *values; /* One for each step. A slice is spread evenly over the steps it covers. */
};

struct store_timeline {
	char *sample_type, *unit; /* NULL if the range is empty. */
	bool is_gauge;		  /* Then values and totals are means over time, and not sums. */
	uint32_t nr_steps;
	double *profiled_ns; /* For each step. A rate is value / profiled; 0 is a gap. */
	VEC(struct store_series) series; /* The largest first. */
	struct store_coverage coverage;
};

/* Reads no stacks, so it is quick. Drop @out, which starts as zeros, also after a failure. */
int store_timeline(struct store *store, const struct store_query *query,
		   const struct store_timeline_options *options, struct store_timeline *out,
		   struct buffer *problem);
void store_timeline_drop(struct store_timeline *timeline);

struct store_type {
	char *name;
	struct {
		char *type, *unit;
	} sample_types[PROFILE_MAX_TYPES];
	unsigned nr_sample_types, default_sample_type;
	uint64_t start_ns, end_ns; /* Of all that is kept. */
};

struct store_types {
	struct store_type *items;
	size_t len, cap;
};

/* Every type in the history: cpu first, then by name. @out starts as zeros. */
int store_list_types(struct store *store, struct store_types *out, struct buffer *problem);
void store_types_drop(struct store_types *types);

/* False for those that change with each process or request, which old slices no longer have. */
bool store_label_is_lasting(const char *name);

#define STORE_MAX_NAMES 10000

struct store_name {
	char *text;
	double share; /* Of the matching samples' default value, 0 to 1. */
};

struct store_names {
	struct store_name *items; /* The largest share first. */
	size_t len, cap;
	bool is_cut; /* There were more than STORE_MAX_NAMES. */
};

/* The labels that matching samples have, and one label's values. @out starts as zeros. */
int store_list_labels(struct store *store, const struct store_query *query, struct store_names *out,
		      struct buffer *problem);
int store_list_values(struct store *store, const struct store_query *query, const char *label,
		      struct store_names *out, struct buffer *problem);
void store_names_drop(struct store_names *names);
