#include "collect/totals.h"

#include "base/text.h"
#include "collect/trigger.h"
#include "profile/copy.h"
#include "profile/types.h"

#define MAX_NOTES 64

static const char *type_name(const struct profile *profile, unsigned column)
{
	return profile_string(profile, profile->types[column].type);
}

static void start_totals(struct totals *totals, const struct window_report *report)
{
	struct profile *total = totals->profile = profile_new();
	EACH_TYPE(type, ~0U) {
		const struct profile *profile = report->types[type].profile;
		if (!profile)
			continue;
		totals->types |= TYPE_BIT(type);
		for (unsigned i = 0; i < profile->nr_types; i++)
			profile_add_type(total, type_name(profile, i),
					 profile_string(profile, profile->types[i].unit));
		if (profile == report->profile)
			totals->timed = type;
	}
	/* A file has one period, and that of the clock says the most. */
	if (totals->types & TYPE_BIT(PROFILE_CPU))
		totals->timed = PROFILE_CPU;
	else if (totals->types & TYPE_BIT(PROFILE_WALL))
		totals->timed = PROFILE_WALL;
	const struct profile *timed = report->types[totals->timed].profile;
	total->default_type =
		profile_find_type(total, type_name(report->profile, report->profile->default_type));
	total->time_ns = report->profile->time_ns;
	profile_set_period(total, profile_string(timed, timed->period_type.type),
			   profile_string(timed, timed->period_type.unit), timed->period);
}

/* What is in use is a state, not a flow: the latest window replaces those before it. */
static void forget_states(struct profile *total)
{
	for (unsigned column = 0; column < total->nr_types; column++)
		if (sample_type_is_gauge(type_name(total, column)))
			for (size_t i = column; i < total->values.len; i += total->nr_types)
				total->values.items[i] = 0;
}

static void add_samples(struct profile *total, const struct profile *profile)
{
	CLEANUP(copier_drop) struct copier *copier = copier_new(profile);
	copier_set_target(copier, total);
	int first = profile_find_type(total, type_name(profile, 0));
	int64_t values[PROFILE_MAX_TYPES] = { 0 };
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct sample sample = profile_sample(profile, id);
		sample.stack = copy_stack(copier, sample.stack);
		sample.label_set = copy_label_set(copier, sample.label_set);
		memcpy(values + first, profile_values(profile, id),
		       profile->nr_types * sizeof(*values));
		profile_add_sample(total, sample, values);
	}
}

static void add_notes(struct profile *total, const struct profile *profile)
{
	VEC_EACH(comment, &profile->comments) {
		const char *text = profile_string(profile, *comment);
		bool is_wanted =
			text_starts_with(text, NOTE_PREFIX) && total->comments.len < MAX_NOTES;
		VEC_EACH(known, &total->comments)
			is_wanted &= strcmp(profile_string(total, *known), text) != 0;
		if (is_wanted)
			profile_add_comment(total, "%s", text);
	}
}

void totals_add(struct totals *totals, const struct window_report *report)
{
	if (!totals->profile)
		start_totals(totals, report);
	totals->profile->duration_ns += report->profile->duration_ns;
	account_add(&totals->account, &report->account);
	forget_states(totals->profile);
	EACH_TYPE(type, totals->types) {
		const struct profile *profile = report->types[type].profile;
		add_samples(totals->profile, profile);
		add_notes(totals->profile, profile);
		mean_period_add(&totals->periods[type], profile->period, profile_total(profile, 0));
		account_add(&totals->accounts[type], &report->types[type].account);
	}
}

void totals_annotate(struct totals *totals)
{
	EACH_TYPE(type, totals->types) {
		int64_t period = mean_period_length(&totals->periods[type]);
		if (type == totals->timed)
			totals->profile->period = period;
		account_annotate(&totals->accounts[type], type, totals->profile);
		if (type != totals->timed)
			period_add_comment(totals->profile, &profile_types[type], period);
	}
}

void totals_drop(struct totals *totals)
{
	profile_free(MOVE(totals->profile));
}
