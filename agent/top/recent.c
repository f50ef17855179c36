#include "top/recent.h"

#include <string.h>

#include "profile/copy.h"
#include "profile/periods.h"

/* Past this the span is shorter than was asked for, as the heading shows. */
#define MAX_RECENT_MEMORY (64 * MIB)

static unsigned shown_column(const struct recent *recent, const struct profile *profile)
{
	int column = recent->sample_type ? profile_find_type(profile, recent->sample_type) : -1;
	return column < 0 ? profile->default_type : (unsigned)column;
}

void recent_add(struct recent *recent, struct profile *window, uint64_t span_ns)
{
	vec_push(&recent->windows, profile_share(window));
	uint64_t span = window->duration_ns;
	size_t nr_kept = 1, memory = profile_memory(window);
	const char *shown = profile_sample_type(window, shown_column(recent, window));
	/* What is in use now does not add up with what was. */
	while (nr_kept < recent->windows.len && !sample_type_is_gauge(shown)) {
		const struct profile *older =
			recent->windows.items[recent->windows.len - 1 - nr_kept];
		memory += profile_memory(older);
		if (span + older->duration_ns / 2 > span_ns || memory > MAX_RECENT_MEMORY)
			break;
		span += older->duration_ns;
		nr_kept++;
	}
	while (recent->windows.len > nr_kept)
		profile_free(vec_shift(&recent->windows));
}

void recent_drop(struct recent *recent)
{
	VEC_EACH(window, &recent->windows)
		profile_free(*window);
	vec_free(&recent->windows);
}

static uint32_t with_process_label(struct profile *sum, uint32_t label_set)
{
	CLEANUP(memory_drop)
	char *process = must_format("%s (%s)", profile_label(sum, label_set, LABEL_COMM),
				    profile_label(sum, label_set, LABEL_PID));
	struct label added = { profile_add_string(sum, LABEL_PROCESS),
			       profile_add_string(sum, process) };
	size_t len;
	const struct label *own = profile_label_set(sum, label_set, &len);
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	vec_push(&labels, added);
	for (size_t i = 0; i < len; i++)
		if (own[i].key != added.key)
			vec_push(&labels, own[i]);
	return profile_add_label_set(sum, labels.items, labels.len);
}

static void add_window(struct profile *sum, const struct profile *window, const char *key,
		       const char *value)
{
	CLEANUP(copier_drop) struct copier *copier = copier_new(window);
	copier_set_target(copier, sum);
	if (sum->nr_types)
		sum->duration_ns += window->duration_ns;
	else
		copy_header(copier);
	uint32_t nr_sets = intern_count(&window->label_sets);
	CLEANUP(memory_drop) uint32_t *sets = must_calloc(nr_sets, sizeof(*sets));
	for (uint32_t set = 0; set < nr_sets; set++) {
		sets[set] = with_process_label(sum, copy_label_set(copier, set));
		if (key && strcmp(profile_label(sum, sets[set], key), value) != 0)
			sets[set] = UINT32_MAX;
	}
	for (uint32_t id = 0; id < profile_nr_samples(window); id++) {
		struct sample sample = profile_sample(window, id);
		if (sets[sample.label_set] != UINT32_MAX)
			profile_add_sample(sum,
					   (struct sample){ copy_stack(copier, sample.stack),
							    sets[sample.label_set] },
					   profile_values(window, id));
	}
}

struct profile *recent_sum(const struct recent *recent, const char *key, const char *value)
{
	if (!recent->windows.len)
		return NULL;
	struct profile *sum = profile_new();
	struct mean_period period = { 0 };
	VEC_EACH(window, &recent->windows) {
		add_window(sum, *window, key, value);
		mean_period_add(&period, (*window)->period, profile_total(*window, 0));
	}
	sum->period = mean_period_length(&period);
	sum->default_type = shown_column(recent, sum);
	/* They give the account of the first window alone. */
	sum->comments.len = 0;
	return sum;
}
