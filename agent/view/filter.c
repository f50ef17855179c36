#include "view/filter.h"

#include <string.h>

#include "profile/copy.h"

#define MAX_DESCRIBED 12

bool *match_functions(const struct profile *profile, const regex_t *pattern)
{
	bool *matches = must_calloc(intern_count(&profile->functions), sizeof(*matches));
	for (uint32_t id = 0; id < intern_count(&profile->functions); id++) {
		const char *name = profile_string(profile, profile_function(profile, id)->name);
		matches[id] = regexec(pattern, name, 0, NULL, 0) == 0;
	}
	return matches;
}

bool any_function_matches(const struct profile *profile, const regex_t *pattern)
{
	CLEANUP(memory_drop) bool *matches = match_functions(profile, pattern);
	return memchr(matches, true, intern_count(&profile->functions));
}

/* For each stack, whether one of its functions matches; NULL with no @pattern. */
static bool *match_stacks(const struct profile *profile, const regex_t *pattern)
{
	if (!pattern)
		return NULL;
	CLEANUP(memory_drop) bool *functions = match_functions(profile, pattern);
	bool *stacks = must_calloc(intern_count(&profile->stacks), sizeof(*stacks));
	for (uint32_t id = 0; id < intern_count(&profile->stacks); id++) {
		size_t len;
		const uint32_t *stack = profile_stack(profile, id, &len);
		for (size_t depth = 0; depth < len && !stacks[id]; depth++) {
			const struct location *location = profile_location(profile, stack[depth]);
			for (size_t i = 0; i < location->nr_lines; i++)
				stacks[id] |= functions[location->lines[i].function];
		}
	}
	return stacks;
}

static bool selects(const struct selector *selector, const struct profile *profile,
		    uint32_t label_set)
{
	CLEANUP(label_list_drop) struct label_list labels = { 0 };
	const char *name;
	for (size_t i = 0; (name = selector_label(selector, i)); i++)
		label_list_set(&labels, name, profile_label(profile, label_set, name));
	return selector_matches(selector, &labels);
}

struct profile *filter_samples(const struct profile *profile, const struct sample_filter *filter)
{
	uint32_t nr_sets = intern_count(&profile->label_sets);
	CLEANUP(memory_drop) bool *selected = must_calloc(nr_sets, sizeof(*selected));
	for (uint32_t set = 0; set < nr_sets; set++)
		selected[set] = selects(filter->match, profile, set) &&
				!(filter->exclude && selects(filter->exclude, profile, set));
	CLEANUP(memory_drop) bool *focused = match_stacks(profile, filter->focus);
	CLEANUP(memory_drop) bool *ignored = match_stacks(profile, filter->ignore);

	struct profile *kept = profile_new();
	CLEANUP(copier_drop) struct copier *copier = copier_new(profile);
	copier_set_target(copier, kept);
	copy_header(copier);
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct sample sample = profile_sample(profile, id);
		if (selected[sample.label_set] && (!focused || focused[sample.stack]) &&
		    !(ignored && ignored[sample.stack]))
			copy_sample(copier, id);
	}
	return kept;
}

static void append_some(const struct intern *texts, struct buffer *out)
{
	uint32_t count = intern_count(texts);
	for (uint32_t id = 0; id < MIN(count, MAX_DESCRIBED); id++)
		buffer_format(out, "%s%s", id ? ", " : "", (const char *)intern_bytes(texts, id));
	if (count > MAX_DESCRIBED)
		buffer_format(out, " and %u more", count - MAX_DESCRIBED);
}

bool describe_label(const struct profile *profile, const char *key, struct buffer *out)
{
	CLEANUP(intern_drop) struct intern keys = { 0 };
	CLEANUP(intern_drop) struct intern values = { 0 };
	for (uint32_t set = 0; set < intern_count(&profile->label_sets); set++) {
		size_t len;
		const struct label *labels = profile_label_set(profile, set, &len);
		for (size_t i = 0; i < len; i++) {
			const char *name = profile_string(profile, labels[i].key);
			const char *value = profile_string(profile, labels[i].value);
			intern_add(&keys, name, strlen(name));
			if (strcmp(name, key) == 0)
				intern_add(&values, value, strlen(value));
		}
	}
	if (intern_count(&values))
		buffer_format(out, "%s is one of ", key);
	else
		buffer_format(out, "no sample has the label %s; there are %s", key,
			      intern_count(&keys) ? "" : "no labels");
	append_some(intern_count(&values) ? &values : &keys, out);
	return intern_count(&values);
}
