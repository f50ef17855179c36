/*
 * A profile in memory. Every part is stored once and known by a dense id, counted from 0; string 0
 * is empty. What a getter returns stays valid until the next part of that kind is added.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/pairs.h"

#define PROFILE_MAX_TYPES 16
#define PROFILE_MAX_STRING 4096 /* Bytes; a longer one is cut between two characters. */
#define PROFILE_NO_MAPPING UINT32_MAX

#define KERNEL_MAPPING_PREFIX "[kernel.kallsyms]"
/* A runtime's frames have a mapping whose file is, for example, "[runtime: python]". */
#define RUNTIME_MAPPING_PREFIX "[runtime: "
#define TRUNCATED_PREFIX "[truncated: "
/* Of a comment that still holds when its profile is merged with others. */
#define NOTE_PREFIX "note: "

/* The labels that every collected sample carries. */
#define LABEL_SERVICE "service_name"
#define LABEL_COMM "comm"
#define LABEL_THREAD "thread"
#define LABEL_PID "pid"
#define LABEL_CPU "cpu" /* Only when asked for. */

/* In off-CPU and wall profiles. */
#define LABEL_STATE "state"
#define STATE_RUNNING "running"

/* Of the request that a thread worked for. They never make a series. */
#define LABEL_TRACE_ID "trace_id"
#define LABEL_SPAN_ID "span_id"
bool label_is_request_id(const char *name);
/* Whether it is as backends want it: 32 or 16 hexadecimal digits, not all of them zero. */
bool request_id_is_well_formed(const char *name, const char *value);

/* Those that change with every process, thread or CPU. Ends with NULL. */
extern const char *const per_process_labels[];
bool label_is_per_process(const char *name);

/* In the structs below, a uint32_t that stands for text is a string id. */
struct value_type {
	uint32_t type, unit;
};

struct function {
	uint32_t name, system_name, file, start_line;
};

struct mapping {
	uint64_t start, limit, file_offset;
	uint32_t file, build_id;
};

struct line {
	uint32_t function, number;
};

struct location {
	uint64_t address;
	uint32_t mapping; /* Or PROFILE_NO_MAPPING. */
	uint32_t nr_lines;
	struct line lines[]; /* The innermost inlined function first. */
};

struct label {
	uint32_t key, value;
};

struct sample {
	uint32_t stack, label_set;
};

struct value_list {
	int64_t *items;
	size_t len, cap;
};

struct profile {
	atomic_uint references;
	uint64_t time_ns, duration_ns; /* The start is wall time. */
	int64_t period;
	struct value_type period_type;
	struct value_type types[PROFILE_MAX_TYPES];
	unsigned nr_types, default_type;
	VEC(uint32_t) comments;

	struct intern strings, functions, mappings, locations, stacks, label_sets;
	struct pairs samples;	  /* A stack and a label set. */
	struct value_list values; /* nr_types for each sample. */
	struct buffer scratch;
};

struct profile *profile_new(void);
/* A finished profile may be read by several threads, each holding a reference. */
struct profile *profile_share(struct profile *profile);
void profile_free(struct profile *profile);
DEFINE_DROP(profile)

/* Types come before any sample. The last one added is the default. */
void profile_add_type(struct profile *profile, const char *type, const char *unit);
void profile_set_period(struct profile *profile, const char *type, const char *unit,
			int64_t period);
PRINTF_LIKE(2) void profile_add_comment(struct profile *profile, const char *format, ...);

/* Both make the text valid UTF-8. */
uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t len);
uint32_t profile_add_function(struct profile *profile, struct function function);
uint32_t profile_add_mapping(struct profile *profile, struct mapping mapping);
uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address,
			      const struct line *lines, size_t nr_lines);
/* A location with one line that has only a function's name. */
uint32_t profile_add_named_location(struct profile *profile, uint32_t mapping, uint64_t address,
				    const char *name);
/* Leaf first. */
uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t len);
/* Sorts @labels, whose keys must differ. */
uint32_t profile_add_label_set(struct profile *profile, struct label *labels, size_t len);
/* Adds to the sample's values if it is there already. Sums saturate. */
void profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values);

/* The value of a label in a set; empty if it has none. */
const char *profile_label(const struct profile *profile, uint32_t label_set, const char *key);
/* The index of a sample type, or -1. */
int profile_find_type(const struct profile *profile, const char *type);
int64_t profile_total(const struct profile *profile, unsigned type);
size_t profile_memory(const struct profile *profile);
/* The file of its mapping; empty if it has none. */
const char *profile_mapped_file(const struct profile *profile, const struct location *location);
bool profile_is_kernel(const struct profile *profile, const struct location *location);

static inline int64_t saturating_sum(int64_t a, int64_t b)
{
	int64_t sum;
	if (__builtin_add_overflow(a, b, &sum))
		return b < 0 ? INT64_MIN : INT64_MAX;
	return sum;
}

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_bytes(&profile->strings, id);
}

/* The name of sample type number @type. */
static inline const char *profile_sample_type(const struct profile *profile, unsigned type)
{
	return profile_string(profile, profile->types[type].type);
}

static inline const struct function *profile_function(const struct profile *profile, uint32_t id)
{
	return intern_bytes(&profile->functions, id);
}

static inline const struct mapping *profile_mapping(const struct profile *profile, uint32_t id)
{
	return intern_bytes(&profile->mappings, id);
}

static inline const struct location *profile_location(const struct profile *profile, uint32_t id)
{
	return intern_bytes(&profile->locations, id);
}

static inline const uint32_t *profile_stack(const struct profile *profile, uint32_t id,
					    size_t *ret_len)
{
	*ret_len = intern_len(&profile->stacks, id) / sizeof(uint32_t);
	return intern_bytes(&profile->stacks, id);
}

static inline const struct label *profile_label_set(const struct profile *profile, uint32_t id,
						    size_t *ret_len)
{
	*ret_len = intern_len(&profile->label_sets, id) / sizeof(struct label);
	return intern_bytes(&profile->label_sets, id);
}

static inline uint32_t profile_nr_samples(const struct profile *profile)
{
	return profile->samples.len;
}

static inline struct sample profile_sample(const struct profile *profile, uint32_t id)
{
	struct pair pair = profile->samples.items[id];
	return (struct sample){ pair.first, pair.second };
}

static inline const int64_t *profile_values(const struct profile *profile, uint32_t sample)
{
	return &profile->values.items[(size_t)sample * profile->nr_types];
}
