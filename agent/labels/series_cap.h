/* Holds the number of series to a limit, however many programs and pods come and go. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/intern.h"
#include "labels/list.h"

#define OVERFLOW_SERVICE "other"

/* All zeros but the limit is an empty one. A block for each series would pin the heap's pages. */
struct series_cap {
	uint64_t limit;
	struct intern hashes;
	VEC(uint64_t) seen_ns; /* When each last had a sample. */
	uint64_t swept_ns;
};

/* Leaves out the per-process labels. */
uint64_t series_hash(const struct label_list *labels);
bool series_cap_has_room(const struct series_cap *cap, uint64_t hash);
/* Notes a sample of a series, unless that is new and past the limit. */
bool series_cap_admit(struct series_cap *cap, uint64_t hash, uint64_t now);
/* Forgets the series that a backend no longer counts as active. */
void series_cap_expire(struct series_cap *cap, uint64_t now);

/* Past the limit a new series keeps only its per-process labels, under OVERFLOW_SERVICE. */
void series_cap_apply(struct series_cap *cap, struct label_list *labels, uint64_t now);
void series_cap_drop(struct series_cap *cap);
