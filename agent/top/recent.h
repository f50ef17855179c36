/* The last few windows of one type of profile. All zeros is empty. */
#pragma once
#include "profile/profile.h"

/* A label that only `top` has: "redis-server (812)". */
#define LABEL_PROCESS "process"

struct recent {
	const char *sample_type;       /* Shown if the windows have it, else their default is. */
	VEC(struct profile *) windows; /* The oldest first. */
};

/* Keeps a reference to @window, and forgets those that lie more than @span_ns back. */
void recent_add(struct recent *recent, struct profile *window, uint64_t span_ns);
void recent_drop(struct recent *recent);

/* A new profile, their sum; NULL if there are none. With @key, only samples with that label. */
struct profile *recent_sum(const struct recent *recent, const char *key, const char *value);
