#include "export/labels.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define NO_SERVICE "unknown_service"

struct series {
	size_t len;
	struct series_label {
		char name[MAX_LABEL_NAME + 1];
		const char *value;
	} labels[MAX_SERIES_LABELS];
};

/* Backends keep names that start with two underscores for themselves. "_" could become one. */
static bool starts_well(const char *name)
{
	return name[*name == '_'] && !strchr(DIGITS, *name) && !text_starts_with(name, "__");
}

bool label_name_is_valid(const char *name)
{
	size_t len = strspn(name, NAME_CHARACTERS);
	return !name[len] && len <= MAX_LABEL_NAME && starts_well(name);
}

void label_rules_fix(struct label_rules *rules, const char *name, const char *value)
{
	vec_push(&rules->fixed, { must_strdup(name), must_strdup(value) });
}

void label_rules_drop(struct label_rules *rules)
{
	VEC_EACH(label, &rules->fixed) {
		free((void *)label->name);
		free((void *)label->value);
	}
	vec_free(&rules->fixed);
	vec_free(&rules->per_process);
}

const char *label_rules_find(const struct label_rules *rules, const char *name)
{
	VEC_EACH(label, &rules->fixed)
		if (strcmp(label->name, name) == 0)
			return label->value;
	return NULL;
}

static bool is_sent(const struct label_rules *rules, const char *name)
{
	VEC_EACH(wanted, &rules->per_process)
		if (strcmp(*wanted, name) == 0)
			return true;
	return !label_is_per_process(name) && !label_is_request_id(name);
}

static bool has_label(const struct series *series, const char *name)
{
	for (size_t i = 0; i < series->len; i++)
		if (strcmp(series->labels[i].name, name) == 0)
			return true;
	return false;
}

/* Makes a valid name that @series does not have yet. */
static void choose_name(const struct series *series, const char *wanted, char *name)
{
	char stem[MAX_LABEL_NAME - 15];
	(void)snprintf(stem, sizeof(stem), "%s", wanted);
	for (char *bad = stem; *(bad += strspn(bad, NAME_CHARACTERS));)
		*bad = '_';
	int len = label_name_is_valid(wanted)
			  ? sprintf(name, "%s", wanted)
			  : sprintf(name, "%s%s", starts_well(stem) ? "" : "key_", stem);
	for (unsigned copy = 2; has_label(series, name); copy++)
		(void)sprintf(name + MIN(len, MAX_LABEL_NAME - 11), "_%u", copy);
}

static void add_label(struct series *series, const char *name, const char *value)
{
	if (!*value)
		return;
	if (series->len == MAX_SERIES_LABELS) {
		log_warning(
			"a series may have %d labels, so the label %s is not sent; use fewer labels",
			MAX_SERIES_LABELS, name);
		return;
	}
	struct series_label *label = &series->labels[series->len];
	choose_name(series, name, label->name);
	label->value = value;
	series->len++;
}

/* A label whose name is valid keeps it; the order must not depend on string ids. */
static int compare_claims(const void *a, const void *b)
{
	const char *first = ((const struct text_label *)a)->name;
	const char *second = ((const struct text_label *)b)->name;
	int order = COMPARE(label_name_is_valid(second), label_name_is_valid(first));
	return order ? order : strcmp(first, second);
}

static void add_own_labels(struct series *series, const struct label_rules *rules,
			   const struct profile *profile, uint32_t label_set)
{
	CLEANUP(vec_drop) VEC(struct text_label) own = { 0 };
	size_t len;
	const struct label *labels = profile_label_set(profile, label_set, &len);
	for (size_t i = 0; i < len; i++) {
		const char *name = profile_string(profile, labels[i].key);
		if (is_sent(rules, name) && !label_rules_find(rules, name) &&
		    strcmp(name, LABEL_SERVICE) != 0)
			vec_push(&own, { name, profile_string(profile, labels[i].value) });
	}
	vec_sort(&own, compare_claims);
	VEC_EACH(label, &own)
		add_label(series, label->name, label->value);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct series_label *)a)->name,
		      ((const struct series_label *)b)->name);
}

void series_pack(const struct label_rules *rules, const struct profile *profile, uint32_t label_set,
		 struct buffer *out)
{
	struct series series = { 0 };
	const char *service = label_rules_find(rules, LABEL_SERVICE);
	if (!service)
		service = profile_label(profile, label_set, LABEL_SERVICE);
	add_label(&series, LABEL_SERVICE, *service ? service : NO_SERVICE);
	VEC_EACH(label, &rules->fixed)
		if (strcmp(label->name, LABEL_SERVICE) != 0)
			add_label(&series, label->name, label->value);
	add_own_labels(&series, rules, profile, label_set);

	qsort(series.labels, series.len, sizeof(*series.labels), compare_names);
	for (size_t i = 0; i < series.len; i++) {
		const char *name = series.labels[i].name, *value = series.labels[i].value;
		buffer_append(out, name, strlen(name) + 1);
		buffer_append(out, value,
			      text_valid_prefix(value, strnlen(value, MAX_LABEL_VALUE)));
		buffer_append(out, "", 1);
	}
}

size_t series_unpack(const char *packed, size_t len, struct text_label labels[MAX_SERIES_LABELS])
{
	size_t count = 0;
	for (const char *name = packed; name < packed + len; count++) {
		const char *value = name + strlen(name) + 1;
		labels[count] = (struct text_label){ name, value };
		name = value + strlen(value) + 1;
	}
	return count;
}
