/* Adds a request's labels to its thread's, within limits that hold whatever a process publishes. */
#pragma once
#include "base/hashmap.h"
#include "context/options.h"
#include "labels/policy.h"
#include "labels/series_cap.h"
#include "profile/profile.h"

#define OVERFLOW_VALUE "other"

struct request_labeler {
	const struct context_options *options;
	struct series_cap series; /* Those that have a request's labels. */
	struct hashmap values;	  /* From the hash of a service and a key to its values. */
	struct intern refused;	  /* Keys that the log has told of. */
	uint64_t swept_ns;
};

#define REQUEST_LABELER(options) \
	((struct request_labeler){ options, { DEFAULT_MAX_SERIES }, HASHMAP_OF(uint64_t) })

/* Takes the limit on series from @policy, and warns if that hopes to choose by requests. */
void request_labeler_follow(struct request_labeler *labeler, const struct label_policy *policy);
void request_labeler_drop(struct request_labeler *labeler);

/* Returns @label_set with the ids of @published, and those of its labels that are allowed. */
uint32_t request_labeler_add(struct request_labeler *labeler, const struct label_list *published,
			     struct profile *profile, uint32_t label_set, uint64_t now);
