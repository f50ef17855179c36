#include "labels/list.h"

#include <stdbool.h>
#include <string.h>

/* Leaves in *@ret the label's place, or where it would go. */
static bool find_label(const struct label_list *list, const char *name, size_t *ret)
{
	size_t low = 0, high = list->len;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (strcmp(list->items[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	*ret = low;
	return low < list->len && strcmp(list->items[low].name, name) == 0;
}

const char *label_list_get(const struct label_list *list, const char *name)
{
	size_t place;
	return find_label(list, name, &place) ? list->items[place].value : "";
}

void label_list_set(struct label_list *list, const char *name, const char *value)
{
	size_t place;
	bool had = find_label(list, name, &place), has = *value;
	struct label_pair old = had ? list->items[place] : (struct label_pair){ 0 };
	struct label_pair *at = vec_reserve(list, list->len + 1) + place;
	memmove(at + has, at + had, (list->len - place - had) * sizeof(*at));
	if (has)
		*at = (struct label_pair){ must_strdup(name), must_strdup(value) };
	list->len = list->len + has - had;
	free(old.name);
	free(old.value);
}

void label_list_merge(struct label_list *list, const struct label_list *source)
{
	VEC_EACH(pair, source)
		label_list_set(list, pair->name, pair->value);
}

void label_list_drop(struct label_list *list)
{
	VEC_EACH(pair, list) {
		free(pair->name);
		free(pair->value);
	}
	vec_free(list);
}
