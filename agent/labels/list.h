/* A target's labels, as Prometheus thinks of them: sorted by name, and an empty one is absent. */
#pragma once
#include "base/vec.h"

struct label_pair {
	char *name, *value;
};

/* All zeros is an empty list. It owns its strings. */
struct label_list {
	struct label_pair *items;
	size_t len, cap;
};

/* Empty if absent. Valid until that label is set again. */
const char *label_list_get(const struct label_list *list, const char *name);
/* Copies both, which may point into the list. An empty @value removes the label. */
void label_list_set(struct label_list *list, const char *name, const char *value);
/* Sets each label of @source. */
void label_list_merge(struct label_list *list, const struct label_list *source);
void label_list_drop(struct label_list *list);
