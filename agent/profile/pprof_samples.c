/*
 * Samples are nearly all of a large pprof file, so they are packed here and not by protobuf-c.
 * Those of one stack are written together: it is packed once, and gzip finds it again at once.
 */
#include "profile/pprof_samples.h"

#include "base/protobuf.h"
#include "profile/pprof.h"

enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,
};

enum {
	LABEL_KEY = 1,
	LABEL_TEXT,
};

#define MAX_PREFIX_SIZE (1 + MAX_VARINT_SIZE)
#define MAX_LABEL_SIZE (2 + 2 * MAX_PREFIX_SIZE)

/* The samples' ids, in order of their stacks. */
static uint32_t *sort_by_stack(const struct profile *profile)
{
	uint32_t nr_stacks = intern_count(&profile->stacks),
		 nr_samples = profile_nr_samples(profile);
	CLEANUP(memory_drop) uint32_t *starts = must_calloc(nr_stacks + 1ULL, sizeof(*starts));
	for (uint32_t id = 0; id < nr_samples; id++)
		starts[profile_sample(profile, id).stack + 1]++;
	for (uint32_t stack = 1; stack < nr_stacks; stack++)
		starts[stack] += starts[stack - 1];
	uint32_t *order = must_calloc(nr_samples, sizeof(*order));
	for (uint32_t id = 0; id < nr_samples; id++)
		order[starts[profile_sample(profile, id).stack]++] = id;
	return order;
}

/* Returns the end of the field whose content lies from @start + MAX_PREFIX_SIZE to @end. */
static uint8_t *close_field(uint8_t *start, unsigned number, const uint8_t *end)
{
	size_t len = end - (start + MAX_PREFIX_SIZE);
	uint8_t *content = protobuf_put_prefix(start, number, len);
	return (uint8_t *)memmove(content, start + MAX_PREFIX_SIZE, len) + len;
}

/* Replaces the content of @out. */
static void pack_stack(const struct profile *profile, uint32_t id, struct buffer *out)
{
	size_t len;
	const uint32_t *stack = profile_stack(profile, id, &len);
	out->len = 0;
	uint8_t *start = (uint8_t *)buffer_reserve(out, MAX_PREFIX_SIZE + len * MAX_VARINT_SIZE);
	uint8_t *at = start + MAX_PREFIX_SIZE;
	for (size_t i = 0; i < len; i++)
		at = protobuf_put_varint(at, stack[i] + 1ULL);
	buffer_truncate(out, len ? close_field(start, SAMPLE_LOCATIONS, at) - start : 0);
}

/* For a field that is known to be under 128 bytes, whose prefix therefore takes two. */
static uint8_t *close_short_field(uint8_t *start, unsigned number, uint8_t *end)
{
	protobuf_put_prefix(start, number, end - start - 2);
	return end;
}

static uint8_t *put_number(uint8_t *at, unsigned field, uint32_t number)
{
	return number ? protobuf_put_varint(protobuf_put_varint(at, field << 3), number) : at;
}

static void append_sample(const struct profile *profile, uint32_t id, const struct buffer *stack,
			  struct buffer *out)
{
	size_t nr_labels;
	const struct label *labels =
		profile_label_set(profile, profile_sample(profile, id).label_set, &nr_labels);
	uint8_t *start = (uint8_t *)buffer_reserve(
		out, 2 * MAX_PREFIX_SIZE + stack->len + PROFILE_MAX_TYPES * MAX_VARINT_SIZE +
			     nr_labels * MAX_LABEL_SIZE);
	uint8_t *values = mempcpy(start + MAX_PREFIX_SIZE, stack->data, stack->len);
	uint8_t *at = values + MAX_PREFIX_SIZE;
	for (unsigned i = 0; i < profile->nr_types; i++)
		at = protobuf_put_varint(at, profile_values(profile, id)[i]);
	at = profile->nr_types ? close_field(values, SAMPLE_VALUES, at) : values;
	for (size_t i = 0; i < nr_labels; i++) {
		uint8_t *end = put_number(at + 2, LABEL_KEY, labels[i].key);
		at = close_short_field(at, SAMPLE_LABEL,
				       put_number(end, LABEL_TEXT, labels[i].value));
	}
	buffer_truncate(out, out->len + (close_field(start, PPROF_SAMPLE, at) - start));
}

/* In this order the samples lie all over memory. */
static void prefetch(const struct profile *profile, const uint32_t *next)
{
	__builtin_prefetch(&profile->samples.items[next[PAIRS_LOOKAHEAD]]);
	__builtin_prefetch(profile_values(profile, next[PAIRS_LOOKAHEAD]));
	const struct intern *sets = &profile->label_sets;
	uint32_t set = profile_sample(profile, next[PAIRS_LOOKAHEAD / 2]).label_set;
	__builtin_prefetch(&sets->entries.items[set]);
	set = profile_sample(profile, next[PAIRS_LOOKAHEAD / 4]).label_set;
	__builtin_prefetch(intern_bytes(sets, set));
	__builtin_prefetch((const char *)intern_bytes(sets, set) + intern_len(sets, set));
}

void pprof_encode_samples(const struct profile *profile, struct gzip_writer *gzip,
			  struct buffer *out)
{
	CLEANUP(memory_drop) uint32_t *order = sort_by_stack(profile);
	CLEANUP(buffer_drop) struct buffer packed = { 0 };
	for (uint32_t i = 0, packed_id = 0; i < profile_nr_samples(profile); i++) {
		if (i + PAIRS_LOOKAHEAD < profile_nr_samples(profile))
			prefetch(profile, order + i);
		uint32_t stack = profile_sample(profile, order[i]).stack;
		if (!i || stack != packed_id)
			pack_stack(profile, stack, &packed);
		packed_id = stack;
		append_sample(profile, order[i], &packed, out);
		if (gzip)
			gzip_writer_offer(gzip, out);
	}
}
