/* Takes a profile through the view flags: its type, the filters, the grouping, the outputs. */
#include <string.h>

#include "base/log.h"
#include "cli/view_flags.h"
#include "profile/types.h"
#include "view/filter.h"
#include "view/grouping.h"
#include "view/values.h"

static int refuse_single_views(const struct view_settings *settings)
{
	if (!settings->options.list && !settings->options.calls)
		return 0;
	return log_failure(
		EXIT_USAGE,
		"--%s shows one profile; to narrow a comparison, give --focus or --by line",
		settings->options.list ? "list" : "calls");
}

int view_open(struct view_settings *settings)
{
	struct view_options *options = &settings->options;
	if (settings->against && !settings->compare)
		return log_failure(EXIT_USAGE,
				   "--against needs --compare, which picks the other group");
	if (options->list && options->calls)
		return log_failure(EXIT_USAGE, "give only one of --list and --calls");
	if (settings->compare && refuse_single_views(settings))
		return EXIT_USAGE;
	if (options->source_dir && access(options->source_dir, X_OK))
		return log_failure(EXIT_USAGE, "--source-dir: cannot enter %s: %s",
				   options->source_dir, strerror(errno));
	options->type_is_chosen = settings->sample_type;
	settings->diff.label = grouping_label(options->by);
	if (!settings->output.paths.len) {
		vec_push(&settings->output.paths, "-");
		settings->output.format = settings->output.format ?: "table";
	}
	int status = outputs_open(&settings->output, &settings->outputs);
	if (status || outputs_have_format(&settings->outputs, "table"))
		return status;
	if (options->list || (options->calls && !outputs_have_format(&settings->outputs, "json")))
		log_warning("--%s changes only the table; to narrow other formats, give --focus",
			    options->list ? "list" : "calls");
	return EXIT_SUCCESS;
}

static int refuse_type(const struct profile *profile, const char *source, const char *wanted)
{
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	for (unsigned i = 0; i < profile->nr_types; i++)
		buffer_format(&names, "%s%s", i ? ", " : "", profile_sample_type(profile, i));
	return log_failure(-ENOENT, "%s has no %s values; its sample types are %s", source, wanted,
			   names.data);
}

static int choose_type(const struct view_settings *settings, struct profile *profile,
		       const char *source)
{
	int index = (int)profile->default_type;
	if (settings->profile_type) {
		index = -1;
		const struct sample_type_name *name =
			profile_type_named(settings->profile_type)->sample_types;
		for (; name->type; name++)
			index = MAX(index, profile_find_type(profile, name->type));
		/* Several types count "samples"; alone, as in folded text, they are taken for CPU.
		 */
		if (index < 0 ||
		    (profile->nr_types > 1 && index == profile_find_type(profile, "samples")))
			return refuse_type(profile, source, settings->profile_type);
	}
	if (settings->sample_type)
		index = profile_find_type(profile, settings->sample_type);
	if (index < 0)
		return refuse_type(profile, source, settings->sample_type);
	profile->default_type = index;
	return 0;
}

static bool has_values(const struct profile *profile, unsigned type)
{
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		if (profile_values(profile, sample)[type])
			return true;
	return false;
}

/* In a recording of several types, most samples are of another type than the one shown. */
static bool shows_nothing(const struct profile *profile)
{
	return !has_values(profile, profile->default_type);
}

static int refuse_nothing(const struct profile *whole, const struct profile *kept,
			  const char *source)
{
	CLEANUP(buffer_drop) struct buffer others = { 0 };
	for (unsigned i = 0; i < kept->nr_types; i++)
		if (has_values(kept, i))
			buffer_format(&others, "%s%s",
				      others.len ? ", " : "; give --sample-type with one of ",
				      profile_sample_type(kept, i));
	return log_failure(EXIT_FAILURE, "%s%s has no %s%s",
			   shows_nothing(whole) ? "" : "what the filters leave of ", source,
			   shown_type(kept), others.len ? others.data : "");
}

static int refuse_selector(const struct profile *profile, const char *source, const char *flag,
			   const struct selector *selector)
{
	CLEANUP(buffer_drop) struct buffer known = { 0 };
	const char *name;
	for (size_t i = 0; (name = selector_label(selector, i)); i++) {
		buffer_append_text(&known, "; ");
		describe_label(profile, name, &known);
	}
	return log_failure(-ENODATA, "--%s: no sample of %s matches%s", flag, source,
			   known.len ? known.data : "");
}

static void narrow(struct profile **profile, struct sample_filter filter)
{
	struct profile *kept = filter_samples(*profile, &filter);
	profile_free(*profile);
	*profile = kept;
}

static int narrow_by_labels(struct profile **profile, const char *source, const char *flag,
			    const struct selector *selector)
{
	if (!selector)
		return 0;
	CLEANUP(profile_drop) struct profile *whole = profile_share(*profile);
	narrow(profile, (struct sample_filter){ .match = selector });
	return profile_nr_samples(*profile) ? 0 : refuse_selector(whole, source, flag, selector);
}

static void narrow_by_functions(const struct view_settings *settings, struct profile **profile)
{
	if (settings->focus || settings->ignore)
		narrow(profile, (struct sample_filter){ .focus = settings->focus,
							.ignore = settings->ignore });
}

static int refuse_functions(const struct view_settings *settings, const char *source)
{
	return log_failure(
		EXIT_FAILURE,
		"%s no sample of %s; without filters, the table shows the functions' names",
		!settings->ignore ? "--focus leaves"
		: settings->focus ? "--focus and --ignore leave"
				  : "--ignore leaves",
		source);
}

/* Says what the filters left, since shares are of that. */
static void note_kept(const struct profile *whole, struct profile *kept)
{
	if (profile_nr_samples(kept) == profile_nr_samples(whole))
		return;
	int64_t total = profile_total(whole, whole->default_type);
	profile_add_comment(kept, "filtered: %.2f%% of %s is shown",
			    percent(profile_total(kept, kept->default_type), total),
			    format_value(whole, total).text);
}

/* The label need only be in one of the profiles. */
static int check_grouping(const struct view_settings *settings, const struct profile *profile,
			  const struct profile *other)
{
	CLEANUP(buffer_drop) struct buffer known = { 0 };
	const char *label = settings->diff.label;
	if (!label || (other && describe_label(other, label, &known)))
		return 0;
	buffer_truncate(&known, 0);
	if (describe_label(profile, label, &known))
		return 0;
	return log_failure(-ENOENT, "--by: %s; give function, line, file, module or a label",
			   known.data);
}

static int check_pattern(const struct profile *profile, const char *source, const char *flag,
			 const regex_t *pattern)
{
	if (!pattern || any_function_matches(profile, pattern))
		return 0;
	return log_failure(
		-ENOENT, "--%s: no function in %s matches; without it, the table shows their names",
		flag, source);
}

int view_show(struct view_settings *settings, struct profile *profile, const char *source)
{
	if (settings->compare)
		return view_show_diff(settings, (struct profile *[]){ profile, profile },
				      (const char *[]){ source, source }, NULL, NULL);
	if (settings->measure_is_chosen)
		return log_failure(
			EXIT_USAGE,
			"--shares, --absolute and --per are for comparisons; add --compare, or use `wick diff`");
	if (!profile_nr_samples(profile))
		return log_failure(EXIT_FAILURE, "%s holds no samples", source);
	CLEANUP(profile_drop) struct profile *kept = profile_share(profile);
	if (choose_type(settings, profile, source) ||
	    narrow_by_labels(&kept, source, "match", settings->match))
		return EXIT_FAILURE;
	narrow_by_functions(settings, &kept);
	if (!profile_nr_samples(kept))
		return refuse_functions(settings, source);
	if (shows_nothing(kept) && !outputs_have_format(&settings->outputs, "pprof") &&
	    !outputs_have_format(&settings->outputs, "html"))
		return refuse_nothing(profile, kept, source);
	note_kept(profile, kept);
	if (check_grouping(settings, kept, NULL))
		return EXIT_FAILURE;
	CLEANUP(profile_drop) struct profile *shown = group_frames(kept, settings->options.by);
	if (check_pattern(shown, source, "list", settings->options.list) ||
	    check_pattern(shown, source, "calls", settings->options.calls))
		return EXIT_FAILURE;
	settings->options.sources[0] = source;
	return outputs_write(&settings->outputs, shown, &settings->options) ? EXIT_FAILURE
									    : EXIT_SUCCESS;
}

/* Folded text has only "samples", which a CPU profile has beside its time. */
static int agree_on_type(struct profile *profiles[2], const char *sources[2])
{
	for (int side = 0; side < 2; side++) {
		int index = profile_find_type(profiles[side], shown_type(profiles[!side]));
		if (index >= 0)
			profiles[side]->default_type = index;
	}
	if (strcmp(shown_type(profiles[0]), shown_type(profiles[1])) == 0 &&
	    strcmp(shown_unit(profiles[0]), shown_unit(profiles[1])) == 0)
		return 0;
	return log_failure(
		-EINVAL,
		"%s measures %s in %s, but %s measures %s in %s; compare profiles of one type",
		sources[0], shown_type(profiles[0]), shown_unit(profiles[0]), sources[1],
		shown_type(profiles[1]), shown_unit(profiles[1]));
}

static int check_side(const struct profile *profile, const char *source)
{
	if (!profile_nr_samples(profile))
		return log_failure(-ENODATA, "%s holds no samples", source);
	for (uint32_t sample = 0; sample < profile_nr_samples(profile); sample++)
		if (profile_values(profile, sample)[profile->default_type] < 0)
			return log_failure(
				-EINVAL,
				"%s has negative values, so it is a comparison already; give the profiles that it came from",
				source);
	return 0;
}

static int pick_side(const struct view_settings *settings, struct profile **profile,
		     const char *source, bool is_after)
{
	int err = check_side(*profile, source)
			  ?: narrow_by_labels(profile, source, "match", settings->match);
	if (err || !settings->compare)
		return err;
	if (is_after)
		return narrow_by_labels(profile, source, "compare", settings->compare);
	if (narrow_by_labels(profile, source, "against", settings->against))
		return -ENODATA;
	/* A sample on both sides would make them look more alike than they are. */
	narrow(profile, (struct sample_filter){ .exclude = settings->compare });
	if (!profile_nr_samples(*profile))
		return log_failure(
			-ENODATA,
			"--compare: it matches every sample%s of %s, which leaves none to compare with",
			settings->against ? " that --against picks" : "", source);
	return 0;
}

static int write_diff(struct view_settings *settings, struct profile *before, struct profile *after)
{
	CLEANUP(profile_drop)
	struct profile *grouped_before = group_frames(before, settings->options.by);
	CLEANUP(profile_drop)
	struct profile *grouped_after = group_frames(after, settings->options.by);
	/* A leak can leave every share as it was. */
	if (!settings->measure_is_chosen && profile_is_level(after))
		settings->diff.measure = DIFF_ABSOLUTE;
	CLEANUP(diff_drop)
	struct diff *diff = diff_new(grouped_before, grouped_after, &settings->diff);
	struct view_options options = settings->options;
	options.diff = diff;
	return outputs_write(&settings->outputs, grouped_after, &options);
}

int view_show_diff(struct view_settings *settings, struct profile *profiles[2],
		   const char *sources[2], int (*judge)(void *context, const struct diff *shares),
		   void *context)
{
	if (refuse_single_views(settings))
		return EXIT_USAGE;
	CLEANUP(profile_drop) struct profile *before = profile_share(profiles[0]);
	CLEANUP(profile_drop) struct profile *after = profile_share(profiles[1]);
	if (choose_type(settings, before, sources[0]) || choose_type(settings, after, sources[1]) ||
	    agree_on_type(profiles, sources) || pick_side(settings, &after, sources[1], true) ||
	    pick_side(settings, &before, sources[0], false))
		return EXIT_FAILURE;
	narrow_by_functions(settings, &before);
	narrow_by_functions(settings, &after);
	/* One side may be left empty: a function that is new is a change. */
	if (!profile_nr_samples(before) && !profile_nr_samples(after))
		return refuse_functions(settings,
					profiles[0] == profiles[1] ? sources[0] : "either profile");
	if (shows_nothing(before) && shows_nothing(after))
		return refuse_nothing(profiles[1], after, sources[1]);
	bool has_no_shares = shows_nothing(before) || shows_nothing(after);
	if (!settings->measure_is_chosen && has_no_shares)
		settings->diff.measure = DIFF_ABSOLUTE;
	memcpy(settings->options.sources, sources, sizeof(settings->options.sources));
	if (check_grouping(settings, after, before) || write_diff(settings, before, after))
		return EXIT_FAILURE;
	if (!judge)
		return EXIT_SUCCESS;
	if (shows_nothing(before))
		return log_failure(
			EXIT_FAILURE,
			"--fail-above: %s has no %s to take shares of, so the gate cannot judge; record it for longer, or filter less",
			sources[0], shown_type(before));
	CLEANUP(diff_drop)
	struct diff *shares = diff_new(before, after, &(struct diff_options){ 0 });
	return judge(context, shares);
}
