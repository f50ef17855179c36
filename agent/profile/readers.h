/* Profiles that come as text. Each returns 0, or -EBADMSG with the cause appended to @problem. */
#pragma once
#include "profile/profile.h"

/* What the numbers of folded text count. */
struct folded_unit {
	const char *name; /* As --unit spells it. */
	const char *type, *unit;
	double scale;
};

/* The first is for samples. Ends with a row of zeros. */
extern const struct folded_unit folded_units[];

/* @text is UTF-8. */
int folded_decode(const char *text, size_t len, const struct folded_unit *unit,
		  struct profile **ret, struct buffer *problem);

/* A JSON tree takes many times the room of its text. */
#define MAX_SPEEDSCOPE_SIZE (64 * MIB)

int speedscope_decode(const char *text, size_t len, struct profile **ret, struct buffer *problem);

/* The most frames that the samples of a file may have together, inlined ones included. */
#define MAX_PROFILE_FRAMES (128 * MIB)

static inline uint32_t profile_add_kernel_mapping(struct profile *profile)
{
	return profile_add_mapping(
		profile,
		(struct mapping){ .file = profile_add_string(profile, KERNEL_MAPPING_PREFIX) });
}
