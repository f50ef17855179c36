/* Cuts the host's profile into pieces that a backend can take. */
#pragma once
#include "export/labels.h"

struct part {
	struct profile
		*profile; /* Lives until the callback returns, which may add strings to it. */
	const char *service;
	uint64_t samples; /* As the agent counts them, for the accounts. */
	struct text_label labels[MAX_SERIES_LABELS];
	size_t nr_labels;
};

/* Which of a request's ids stay on a part's samples. */
enum sent_ids {
	IDS_NONE,
	IDS_SPAN,
	IDS_ALL,
};

struct part_limits {
	uint32_t stacks;
	uint64_t bytes; /* Encoded, before compression. A part may pass it by its last stack. */
	enum sent_ids ids;
};

typedef void take_part_fn(void *context, const struct part *part);

/*
 * Parts of one series each, with the values of sample type @type only and no labels on samples
 * but the ids.
 * Backends tell profiles apart by labels and time, so a series' parts start 1 ms apart.
 */
void split_into_series(const struct profile *window, const struct label_rules *rules, unsigned type,
		       struct part_limits limits, take_part_fn *take, void *context);

/* What the parts' `samples` add up to. */
uint64_t split_count_samples(const struct profile *window);
