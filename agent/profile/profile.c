#include "profile/profile.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

const char *const per_process_labels[] = { LABEL_COMM, LABEL_THREAD, LABEL_PID, LABEL_CPU, NULL };

bool label_is_per_process(const char *name)
{
	for (const char *const *churning = per_process_labels; *churning; churning++)
		if (strcmp(*churning, name) == 0)
			return true;
	return false;
}

bool label_is_request_id(const char *name)
{
	return strcmp(name, LABEL_TRACE_ID) == 0 || strcmp(name, LABEL_SPAN_ID) == 0;
}

bool request_id_is_well_formed(const char *name, const char *value)
{
	size_t len = strspn(value, "0123456789abcdefABCDEF");
	return !value[len] && len == (strcmp(name, LABEL_TRACE_ID) == 0 ? 32 : 16) &&
	       value[strspn(value, "0")];
}

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);
	profile->references = 1;
	profile_add_string(profile, "");
	return profile;
}

struct profile *profile_share(struct profile *profile)
{
	profile->references++;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile || --profile->references)
		return;
	intern_drop(&profile->strings);
	intern_drop(&profile->functions);
	intern_drop(&profile->mappings);
	intern_drop(&profile->locations);
	intern_drop(&profile->stacks);
	intern_drop(&profile->label_sets);
	pairs_drop(&profile->samples);
	vec_free(&profile->comments);
	vec_free(&profile->values);
	buffer_drop(&profile->scratch);
	free(profile);
}

static struct value_type add_value_type(struct profile *profile, const char *type, const char *unit)
{
	uint32_t type_id = profile_add_string(profile, type);
	return (struct value_type){ type_id, profile_add_string(profile, unit) };
}

void profile_add_type(struct profile *profile, const char *type, const char *unit)
{
	profile->default_type = profile->nr_types;
	profile->types[profile->nr_types++] = add_value_type(profile, type, unit);
}

void profile_set_period(struct profile *profile, const char *type, const char *unit, int64_t period)
{
	profile->period_type = add_value_type(profile, type, unit);
	profile->period = period;
}

void profile_add_comment(struct profile *profile, const char *format, ...)
{
	char text[PROFILE_MAX_STRING];
	va_list args;
	va_start(args, format);
	(void)vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	vec_push(&profile->comments, profile_add_string(profile, text));
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	return profile_add_bytes(profile, text, strlen(text));
}

uint32_t profile_add_bytes(struct profile *profile, const char *text, size_t len)
{
	if (len <= PROFILE_MAX_STRING && text_valid_prefix(text, len) == len)
		return intern_add(&profile->strings, text, len);
	struct buffer *valid = &profile->scratch;
	valid->len = 0;
	text_append_valid(valid, text, MIN(len, PROFILE_MAX_STRING + 4));
	len = text_valid_prefix(valid->data, MIN(valid->len, PROFILE_MAX_STRING));
	return intern_add(&profile->strings, valid->data, len);
}

uint32_t profile_add_function(struct profile *profile, struct function function)
{
	return intern_add(&profile->functions, &function, sizeof(function));
}

uint32_t profile_add_mapping(struct profile *profile, struct mapping mapping)
{
	return intern_add(&profile->mappings, &mapping, sizeof(mapping));
}

uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address,
			      const struct line *lines, size_t nr_lines)
{
	struct location location = { address, mapping, nr_lines };
	profile->scratch.len = 0;
	buffer_append(&profile->scratch, &location, sizeof(location));
	buffer_append(&profile->scratch, lines, nr_lines * sizeof(*lines));
	return intern_add(&profile->locations, profile->scratch.data, profile->scratch.len);
}

uint32_t profile_add_named_location(struct profile *profile, uint32_t mapping, uint64_t address,
				    const char *name)
{
	uint32_t text = profile_add_string(profile, name);
	struct line line = { profile_add_function(profile, (struct function){ text, text }) };
	return profile_add_location(profile, mapping, address, &line, 1);
}

uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, size_t len)
{
	return intern_add(&profile->stacks, locations, len * sizeof(*locations));
}

static int compare_labels(const void *a, const void *b)
{
	return COMPARE(((const struct label *)a)->key, ((const struct label *)b)->key);
}

uint32_t profile_add_label_set(struct profile *profile, struct label *labels, size_t len)
{
	if (len)
		qsort(labels, len, sizeof(*labels), compare_labels);
	return intern_add(&profile->label_sets, labels, len * sizeof(*labels));
}

void profile_add_sample(struct profile *profile, struct sample sample, const int64_t *values)
{
	size_t first = (size_t)pairs_add(&profile->samples, sample.stack, sample.label_set) *
		       profile->nr_types;
	while (profile->values.len < first + profile->nr_types)
		vec_push(&profile->values, 0);
	int64_t *sums = profile->values.items + first;
	for (unsigned i = 0; i < profile->nr_types; i++)
		sums[i] = saturating_sum(sums[i], values[i]);
}

const char *profile_label(const struct profile *profile, uint32_t label_set, const char *key)
{
	size_t len;
	const struct label *labels = profile_label_set(profile, label_set, &len);
	for (size_t i = 0; i < len; i++)
		if (strcmp(profile_string(profile, labels[i].key), key) == 0)
			return profile_string(profile, labels[i].value);
	return "";
}

int profile_find_type(const struct profile *profile, const char *type)
{
	for (unsigned i = 0; i < profile->nr_types; i++)
		if (strcmp(profile_sample_type(profile, i), type) == 0)
			return (int)i;
	return -1;
}

int64_t profile_total(const struct profile *profile, unsigned type)
{
	int64_t total = 0;
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		total = saturating_sum(total, profile_values(profile, sample)[type]);
	return total;
}

size_t profile_memory(const struct profile *profile)
{
	return intern_memory(&profile->strings) + intern_memory(&profile->functions) +
	       intern_memory(&profile->mappings) + intern_memory(&profile->locations) +
	       intern_memory(&profile->stacks) + intern_memory(&profile->label_sets) +
	       pairs_memory(&profile->samples) + profile->values.cap * sizeof(int64_t);
}

const char *profile_mapped_file(const struct profile *profile, const struct location *location)
{
	if (location->mapping == PROFILE_NO_MAPPING)
		return "";
	return profile_string(profile, profile_mapping(profile, location->mapping)->file);
}

bool profile_is_kernel(const struct profile *profile, const struct location *location)
{
	return text_starts_with(profile_mapped_file(profile, location), KERNEL_MAPPING_PREFIX);
}
