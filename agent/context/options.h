#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/intern.h"

#define MAX_REQUEST_LABELS 8
#define DEFAULT_MAX_LABEL_VALUES 100

/* All zeros takes the ids and no other label. */
struct context_options {
	bool is_off;
	bool allows_all;
	struct intern allowed; /* Names of labels. */
	uint64_t max_values;   /* Zero for the default. */
};

static inline bool context_options_name(const struct context_options *options, const char *label)
{
	uint32_t id;
	return intern_find(&options->allowed, label, strlen(label), &id);
}
