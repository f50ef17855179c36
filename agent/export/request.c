#include "export/request.h"

#include <string.h>

#include "base/clock.h"
#include "base/gzip.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/pprof.h"

/* A server that refuses this little refuses everything, and must not get a request per stack. */
#define MIN_HALVED_BYTES KIB
#define MAX_EXPANDED (64 * MIB)

struct halving {
	const struct backend *backend;
	const struct push *whole;
	const struct decoded *decoded;
	struct push *halves;
	size_t count;
};

struct push request_make(const struct backend *backend, const struct part *part,
			 const char *type_name)
{
	struct push push = { { part->profile->time_ns, random_u64(),
			       MIN(part->samples, UINT32_MAX) } };
	text_printable(push.service, sizeof(push.service), part->service);
	backend->encode(part, type_name, &push.message);
	if (backend->gzipped) {
		CLEANUP(buffer_drop) struct buffer plain = push.message;
		push.message = (struct buffer){ 0 };
		gzip_compress(plain.data, plain.len, &push.message);
	}
	buffer_shrink(&push.message);
	return push;
}

void decoded_add_label(struct decoded *decoded, const char *name, const char *value)
{
	if (strcmp(name, "__name__") == 0 && !decoded->type_name)
		decoded->type_name = must_strdup(value);
	else if (label_name_is_valid(name))
		label_rules_fix(&decoded->labels, name, value);
}

bool decoded_set_pprof(struct decoded *decoded, const void *gzipped, size_t len)
{
	CLEANUP(buffer_drop) struct buffer plain = { 0 };
	const char *problem;
	return !gzip_expand(gzipped, len, MAX_EXPANDED, &plain) &&
	       !pprof_decode(plain.data, plain.len, &decoded->profile, &problem);
}

static void decoded_drop(struct decoded *decoded)
{
	profile_free(decoded->profile);
	label_rules_drop(&decoded->labels);
	free(decoded->type_name);
}

static bool decode(const struct backend *backend, const struct buffer *message, struct decoded *out)
{
	CLEANUP(buffer_drop) struct buffer plain = { 0 };
	if (backend->gzipped) {
		if (gzip_expand(message->data, message->len, MAX_EXPANDED, &plain))
			return false;
		message = &plain;
	}
	return backend->decode(message->data, message->len, out) && out->type_name;
}

static void take_half(void *context, const struct part *part)
{
	struct halving *halving = context;
	const struct profile *whole = halving->decoded->profile;
	uint64_t samples = halving->whole->key.samples, first_ns = whole->duration_ns / 2;
	struct part half = *part;
	if (halving->count) {
		half.profile->time_ns = whole->time_ns + first_ns;
		half.profile->duration_ns = whole->duration_ns - first_ns;
		half.samples = samples - halving->halves[0].key.samples;
	} else {
		half.profile->duration_ns = first_ns;
		/* The values may be nanoseconds. */
		half.samples = (uint64_t)((__int128)samples * profile_total(half.profile, 0) /
					  profile_total(whole, 0));
	}
	halving->halves[halving->count++] =
		request_make(halving->backend, &half, halving->decoded->type_name);
}

bool request_halve(const struct backend *backend, const struct push *push, struct push halves[2])
{
	CLEANUP(decoded_drop) struct decoded decoded = { 0 };
	if (push->message.len < MIN_HALVED_BYTES || !decode(backend, &push->message, &decoded))
		return false;
	const struct profile *whole = decoded.profile;
	uint32_t stacks = profile_nr_samples(whole);
	if (stacks < 2 || whole->duration_ns < 2 * MILLISECOND || profile_total(whole, 0) <= 0)
		return false;
	split_into_series(whole, &decoded.labels, 0,
			  (struct part_limits){ stacks - stacks / 2, UINT64_MAX, IDS_ALL },
			  take_half, &(struct halving){ backend, push, &decoded, halves });
	return true;
}
