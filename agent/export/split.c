#include "export/split.h"

#include <string.h>

#include "base/clock.h"
#include "profile/copy.h"

#define NONE UINT32_MAX

struct splitter {
	const struct profile *window;
	const struct label_rules *rules;
	unsigned type;
	struct part_limits limits;
	take_part_fn *take;
	void *context;

	struct copier *copier;
	struct intern groups; /* Packed labels. */
	/* Each group's samples, as a list: the first of a group, and the one after each sample. */
	uint32_t *first, *next;
};

static uint64_t weight_of(const struct profile *window, int count_type, uint32_t sample)
{
	return count_type < 0 ? 1 : MAX(profile_values(window, sample)[count_type], 0);
}

uint64_t split_count_samples(const struct profile *window)
{
	int count_type = profile_find_type(window, "samples");
	uint64_t total = 0;
	for (uint32_t sample = 0; sample < profile_nr_samples(window); sample++)
		total += weight_of(window, count_type, sample);
	return total;
}

static const char *service_of(const struct part *part)
{
	size_t i = 0;
	while (i + 1 < part->nr_labels && strcmp(part->labels[i].name, LABEL_SERVICE) != 0)
		i++;
	return part->labels[i].value;
}

static uint32_t find_group(struct splitter *splitter, uint32_t label_set)
{
	CLEANUP(buffer_drop) struct buffer packed = { 0 };
	series_pack(splitter->rules, splitter->window, label_set, &packed);
	return intern_add(&splitter->groups, packed.data, packed.len);
}

static void group_samples(struct splitter *splitter)
{
	const struct profile *window = splitter->window;
	uint32_t nr_sets = intern_count(&window->label_sets);
	CLEANUP(memory_drop) uint32_t *group_of = must_calloc(nr_sets, sizeof(*group_of));
	splitter->first = must_calloc(nr_sets, sizeof(*splitter->first));
	splitter->next = must_calloc(profile_nr_samples(window), sizeof(*splitter->next));
	for (uint32_t set = 0; set < nr_sets; set++) {
		group_of[set] = find_group(splitter, set);
		splitter->first[set] = NONE;
	}
	for (uint32_t sample = profile_nr_samples(window); sample--;) {
		if (!profile_values(window, sample)[splitter->type])
			continue;
		uint32_t *first =
			&splitter->first[group_of[profile_sample(window, sample).label_set]];
		splitter->next[sample] = *first;
		*first = sample;
	}
}

static uint32_t copy_ids(const struct splitter *splitter, uint32_t label_set,
			 struct profile *target)
{
	static const char *const names[] = { LABEL_SPAN_ID, LABEL_TRACE_ID };
	struct label ids[ARRAY_LEN(names)];
	size_t len = 0;
	/* To every backend, a trace's id is of use only beside a span's. */
	for (; len < MIN(splitter->limits.ids, ARRAY_LEN(names)); len++) {
		const char *value = profile_label(splitter->window, label_set, names[len]);
		if (!request_id_is_well_formed(names[len], value))
			break;
		ids[len].key = profile_add_string(target, names[len]);
		ids[len].value = profile_add_string(target, value);
	}
	return len ? profile_add_label_set(target, ids, len) : 0;
}

static void add_sample(struct splitter *splitter, uint32_t id, struct profile *target)
{
	struct sample source = profile_sample(splitter->window, id);
	struct sample sample = { .stack = copy_stack(splitter->copier, source.stack) };
	sample.label_set = copy_ids(splitter, source.label_set, target);
	profile_add_sample(target, sample, profile_values(splitter->window, id) + splitter->type);
}

static struct profile *start_part(const struct splitter *splitter, unsigned number)
{
	struct profile *profile = profile_new();
	copier_set_target(splitter->copier, profile);
	copy_header(splitter->copier);
	profile->time_ns += number * MILLISECOND;
	profile->types[0] = profile->types[splitter->type];
	profile->nr_types = 1;
	profile->default_type = 0;
	profile_add_label_set(profile, NULL, 0);
	return profile;
}

/* No less than the size as pprof or as OTLP, in constant time. */
static uint64_t encoded_size_bound(const struct profile *profile)
{
	return profile->strings.bytes.len + 3ULL * intern_count(&profile->strings) +
	       2 * (profile->functions.bytes.len + profile->mappings.bytes.len) +
	       profile->locations.bytes.len * 3 / 2 + profile->stacks.bytes.len * 3 / 4 +
	       (intern_count(&profile->label_sets) > 1 ? 48ULL : 24ULL) *
		       profile_nr_samples(profile) +
	       32ULL * (intern_count(&profile->label_sets) - 1);
}

static bool is_full(const struct splitter *splitter, const struct profile *profile)
{
	return profile_nr_samples(profile) >= splitter->limits.stacks ||
	       encoded_size_bound(profile) >= splitter->limits.bytes;
}

static void split_group(struct splitter *splitter, uint32_t group)
{
	int count_type = profile_find_type(splitter->window, "samples");
	struct part part;
	part.nr_labels = series_unpack(intern_bytes(&splitter->groups, group),
				       intern_len(&splitter->groups, group), part.labels);
	part.service = service_of(&part);
	for (uint32_t sample = splitter->first[group], number = 0; sample != NONE; number++) {
		part.profile = start_part(splitter, number);
		part.samples = 0;
		do {
			add_sample(splitter, sample, part.profile);
			part.samples += weight_of(splitter->window, count_type, sample);
			sample = splitter->next[sample];
		} while (sample != NONE && !is_full(splitter, part.profile));
		splitter->take(splitter->context, &part);
		profile_free(part.profile);
	}
}

void split_into_series(const struct profile *window, const struct label_rules *rules, unsigned type,
		       struct part_limits limits, take_part_fn *take, void *context)
{
	struct splitter splitter = { window, rules, type, limits, take, context };
	splitter.copier = copier_new(splitter.window);
	group_samples(&splitter);
	for (uint32_t group = 0; group < intern_count(&splitter.groups); group++)
		split_group(&splitter, group);
	copier_free(splitter.copier);
	intern_drop(&splitter.groups);
	free(splitter.first);
	free(splitter.next);
}
