#include "collect/window_rows.h"

#include "base/clock.h"
#include "collect/trigger.h"
#include "profile/copy.h"

#define TIMED_TYPES (TYPE_BIT(PROFILE_CPU) | TYPE_BIT(PROFILE_OFFCPU) | TYPE_BIT(PROFILE_WALL))

void window_open_profiles(struct window *window, const struct sampling_options *options)
{
	EACH_TYPE(type, sampling_types(options)) {
		struct profile *profile = window->report.types[type].profile = profile_new();
		profile->time_ns = clock_to_wall_ns(window->start_ns);
		const struct profile_type_info *info = &profile_types[type];
		for (const struct sample_type_name *name = info->sample_types; name->type; name++)
			profile_add_type(profile, name->type, name->unit);
		bool is_timed = TIMED_TYPES & TYPE_BIT(type);
		profile_set_period(profile, info->period.type, info->period.unit,
				   is_timed ? (int64_t)(SECOND / options->frequency) : 1);
	}
	window->options = options;
	window->report.profile = window->report.types[options->first_type].profile;
}

void window_lower_rate(struct window *window, unsigned rate_shift)
{
	window->report.rate_shift = rate_shift;
	EACH_TYPE(type, sampling_types(window->options) & TIMED_TYPES)
		window->report.types[type].profile->period <<= rate_shift;
}

void window_free_profiles(struct window *window)
{
	EACH_TYPE(type, ~0U)
		profile_free(window->report.types[type].profile);
}

static void add_to_row(struct window *window, struct row row, uint64_t count, const int64_t *values)
{
	uint32_t id = intern_add(&window->rows, &row, sizeof(row));
	if (id == window->sums.len)
		vec_push(&window->sums, { 0 });
	struct row_sum *sum = &window->sums.items[id];
	sum->count += (int64_t)count;
	for (unsigned i = 0; i < MAX_SAMPLE_TYPES; i++)
		sum->values[i] = saturating_sum(sum->values[i], values[i]);
}

static void add_parts(struct window *window, struct row row, const struct count_key *key,
		      const struct count_value *value)
{
	struct count_part parts[2];
	triggers[row.type]->split(key, value, parts);
	uint64_t count = value->count;
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		if (!parts[i].value)
			continue;
		row.tag = parts[i].tag;
		add_to_row(window, row, count,
			   (int64_t[MAX_SAMPLE_TYPES]){ (int64_t)parts[i].value });
		count = 0;
	}
}

void window_add(struct window *window, const uint32_t *sites, size_t nr_sites,
		struct label_answer labels, const struct count_key *key,
		const struct count_value *value)
{
	struct row row = { intern_add(&window->stacks, sites, nr_sites * sizeof(*sites)),
			   labels.label_set, key->tag, key->profile_type, labels.types };
	if (triggers[row.type]->split) {
		add_parts(window, row, key, value);
		return;
	}
	int64_t values[MAX_SAMPLE_TYPES] = { (int64_t)value->events, (int64_t)value->weight };
	if (triggers[row.type]->values)
		triggers[row.type]->values(key, value, values);
	else if (!profile_types[row.type].sample_types[1].type)
		values[0] = (int64_t)value->weight;
	add_to_row(window, row, value->count, values);
}

static struct row row_at(const struct window *window, uint32_t id)
{
	struct row row;
	memcpy(&row, intern_bytes(&window->rows, id), sizeof(row));
	return row;
}

/* Returns the stack of each row, in the first type's profile. */
static uint32_t *name_stacks(struct window *window, const struct named_site *named)
{
	uint32_t *stacks = must_calloc(intern_count(&window->rows), sizeof(*stacks));
	CLEANUP(vec_drop) VEC(uint32_t) locations = { 0 };
	for (uint32_t id = 0; id < intern_count(&window->rows); id++) {
		struct row row = row_at(window, id);
		struct account *account = &window->report.types[row.type].account;
		const uint32_t *sites = intern_bytes(&window->stacks, row.stack);
		size_t len = intern_len(&window->stacks, row.stack) / sizeof(*sites);
		int64_t count = window->sums.items[id].count;
		vec_reserve(&locations, len);
		locations.len = 0;
		for (size_t i = 0; i < len; i++) {
			const struct named_site *site = &named[sites[i]];
			if (site->location != SITE_LEFT_OUT)
				locations.items[locations.len++] = site->location;
			account->frames += site->is_frame ? count : 0;
			account->named_frames += site->has_name ? count : 0;
		}
		struct profile *profile = window->report.profile;
		const struct trigger *trigger = triggers[row.type];
		size_t first =
			trigger->trim ? trigger->trim(profile, locations.items, locations.len) : 0;
		stacks[id] =
			profile_add_stack(profile, locations.items + first, locations.len - first);
	}
	return stacks;
}

static uint32_t with_label(struct profile *profile, uint32_t label_set, const char *name,
			   const char *text)
{
	if (!*text)
		return label_set;
	CLEANUP(vec_drop) VEC(struct label) labels = { 0 };
	struct label added = { profile_add_string(profile, name) };
	added.value = profile_add_string(profile, text);
	vec_push(&labels, added);
	size_t len;
	const struct label *own = profile_label_set(profile, label_set, &len);
	for (size_t i = 0; i < len; i++)
		if (own[i].key != added.key)
			vec_push(&labels, own[i]);
	return profile_add_label_set(profile, labels.items, labels.len);
}

static void fill_profile(struct window *window, enum profile_type type, const uint32_t *stacks)
{
	struct profile *profile = window->report.types[type].profile;
	CLEANUP(copier_drop) struct copier *copier = NULL;
	if (profile != window->report.profile) {
		copier = copier_new(window->report.profile);
		copier_set_target(copier, profile);
	}
	for (uint32_t id = 0; id < intern_count(&window->rows); id++) {
		struct row row = row_at(window, id);
		if (!(counted_types(TYPE_BIT(type) & row.wanted) & TYPE_BIT(row.type)))
			continue;
		const struct trigger *trigger = triggers[row.type];
		if (trigger->classify && !trigger->classify(window->options, window->report.profile,
							    stacks[id], &row.tag))
			continue;
		struct sample sample = { stacks[id], row.label_set };
		if (copier) {
			sample.stack = copy_stack(copier, sample.stack);
			sample.label_set = copy_label_set(copier, sample.label_set);
		}
		const int64_t *values = window->sums.items[id].values;
		if (type == PROFILE_WALL && row.type == PROFILE_CPU) {
			sample.label_set =
				with_label(profile, sample.label_set, LABEL_STATE, STATE_RUNNING);
			values++; /* From the ticks to their time. */
		} else if (trigger->label) {
			sample.label_set = with_label(profile, sample.label_set, trigger->label,
						      trigger->label_text(row.tag).text);
		}
		profile_add_sample(profile, sample, values);
		if (type == row.type) {
			window->sums.items[id].place = sample;
			window->sums.items[id].is_placed = true;
		}
	}
}

static void settle_accounts(struct window_report *report)
{
	struct account *cpu = &report->types[PROFILE_CPU].account;
	EACH_TYPE(type, ~0U) {
		struct account *account = &report->types[type].account;
		account->taken -= account->filtered_late;
		account_add(&report->account, account);
	}
	account_add(&report->types[PROFILE_WALL].account, cpu);
	account_add(&report->types[PROFILE_WALL].account, &report->types[PROFILE_OFFCPU].account);
}

void window_fill_profiles(struct window *window, const struct named_site *named)
{
	CLEANUP(memory_drop) uint32_t *stacks = name_stacks(window, named);
	settle_accounts(&window->report);
	EACH_TYPE(type, ~0U) {
		struct type_report *report = &window->report.types[type];
		if (!report->profile)
			continue;
		fill_profile(window, type, stacks);
		report->profile->duration_ns = window->end_ns - window->start_ns;
		account_annotate(&report->account, type, report->profile);
	}
}
