/* The labels of a series: valid for every backend, unique, and sorted by name. */
#pragma once
#include "profile/profile.h"

/* Pyroscope takes 30, and adds a few of its own. */
#define MAX_SERIES_LABELS 24
#define MAX_FIXED_LABELS 16
#define MAX_LABEL_NAME 128
#define MAX_LABEL_VALUE 2048

struct text_label {
	const char *name, *value;
};

struct label_rules {
	/* Given to every sample, in place of its own. An empty value removes the label. */
	VEC(struct text_label) fixed;
	/* Those of per_process_labels that make series. */
	VEC(const char *) per_process;
};

bool label_name_is_valid(const char *name);

/* Copies both strings. @name is valid and new, and @value is valid UTF-8. */
void label_rules_fix(struct label_rules *rules, const char *name, const char *value);
void label_rules_drop(struct label_rules *rules);
/* The value that @rules give the label @name, or NULL. */
const char *label_rules_find(const struct label_rules *rules, const char *name);

/* Appends the series of a label set as "name\0value\0" pairs. Equal series give equal bytes. */
void series_pack(const struct label_rules *rules, const struct profile *profile, uint32_t label_set,
		 struct buffer *out);

/* Points @labels into packed bytes, and returns how many there are. */
size_t series_unpack(const char *packed, size_t len, struct text_label labels[MAX_SERIES_LABELS]);
