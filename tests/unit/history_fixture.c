#include "history_fixture.h"

#include "check.h"
#include "profile/types.h"

struct profile *window_of(const char *type, uint64_t start_ns, uint64_t duration_ns)
{
	struct profile *window = profile_new();
	for (const struct sample_type_name *name = profile_type_named(type)->sample_types;
	     name->type; name++)
		profile_add_type(window, name->type, name->unit);
	window->time_ns = start_ns;
	window->duration_ns = duration_ns;
	return window;
}

void add_stack(struct profile *window, const char *stack, const char *labels, int64_t value)
{
	CLEANUP(memory_drop) char *names = must_strdup(stack), *pairs = must_strdup(labels);
	uint32_t locations[64], *leaf = locations + ARRAY_LEN(locations);
	char *rest;
	for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
		*--leaf = profile_add_named_location(window, PROFILE_NO_MAPPING, 0x1000, name);
	struct label set[8];
	size_t len = 0;
	for (char *name = strtok_r(pairs, "=", &rest); name; name = strtok_r(NULL, "=", &rest)) {
		set[len].key = profile_add_string(window, name);
		set[len++].value = profile_add_string(window, strtok_r(NULL, ",", &rest));
	}
	struct sample sample = { profile_add_stack(window, leaf,
						   locations + ARRAY_LEN(locations) - leaf),
				 profile_add_label_set(window, set, len) };
	profile_add_sample(window, sample, (const int64_t[]){ value, value, value, value });
}

static void expect_success(int64_t result, const struct buffer *problem)
{
	if (result < 0)
		fail_msg("%s", problem->data);
}

void keep(struct store_writer *writer, struct profile *window)
{
	struct buffer problem = { 0 };
	expect_success(store_write(writer, &(struct store_window){ window }, &problem), &problem);
	profile_free(window);
	for (int more = 1; more;)
		expect_success(more = store_tidy(writer, &problem), &problem);
}

void keep_one(struct store_writer *writer, uint64_t start_ns, const char *stack, int64_t value)
{
	struct profile *window = window_of("cpu", start_ns, WINDOW);
	add_stack(window, stack, "service_name=api", value);
	keep(writer, window);
}

struct store *open_history(const char *folder)
{
	struct buffer problem = { 0 };
	struct store *store = NULL;
	expect_success(store_open(folder, &store, &problem), &problem);
	return store;
}

struct store_merged ask(const char *folder, struct question question)
{
	struct buffer problem = { 0 };
	CLEANUP(selector_drop) struct selector *match = NULL, *excluded = NULL;
	if (question.match)
		expect_success(selector_parse(question.match, &match, &problem), &problem);
	if (question.excluded)
		expect_success(selector_parse(question.excluded, &excluded, &problem), &problem);
	CLEANUP(store_drop) struct store *store = open_history(folder);
	struct store_query query = { question.type ? question.type : "cpu", question.since_ns,
				     question.until_ns, match, excluded };
	struct store_merged merged = { 0 };
	expect_success(store_merge(store, &query, &question.shape, &merged, &problem), &problem);
	return merged;
}

void store_merged_drop(struct store_merged *merged)
{
	profile_free(merged->profile);
}

int64_t total_of(const char *folder, struct question question)
{
	CLEANUP(store_merged_drop) struct store_merged merged = ask(folder, question);
	return profile_total(merged.profile, merged.profile->default_type);
}

int64_t value_of(const struct profile *profile, const char *stack, unsigned type)
{
	int64_t total = 0;
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		size_t len;
		const uint32_t *locations =
			profile_stack(profile, profile_sample(profile, id).stack, &len);
		buffer_truncate(&names, 0);
		while (len--) {
			uint32_t function =
				profile_location(profile, locations[len])->lines[0].function;
			buffer_append_text(
				&names,
				profile_string(profile, profile_function(profile, function)->name));
			buffer_append_text(&names, len ? ";" : "");
		}
		if (strcmp(names.len ? names.data : "", stack) == 0)
			total += profile_values(profile, id)[type];
	}
	return total;
}
