#include "cli/view_flags.h"

#include <math.h>
#include <string.h>

#include "base/log.h"
#include "cli/flags.h"
#include "profile/readers.h"
#include "profile/types.h"

#define AT(member) offsetof(struct view_settings, member)
#define WHOLE_STRUCT 0

static int set_regex(const struct flag *flag, const char *text, void *field)
{
	regex_t **pattern = field;
	if (*pattern)
		return flag_refuse(flag, "it is given twice; join the patterns with |");
	int err = flag_set_text(flag, text, (void *)&text);
	if (err)
		return err;
	CLEANUP(memory_drop) regex_t *compiled = NEW(regex_t);
	err = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
	if (err) {
		char reason[128];
		regerror(err, compiled, reason, sizeof(reason));
		return flag_refuse(
			flag,
			"%s; give a POSIX extended regular expression, with \\ before any of ()[]*+. that is part of a name",
			reason);
	}
	*pattern = MOVE(compiled);
	return 0;
}

static void view_regex_free(const regex_t *pattern)
{
	if (pattern)
		regfree((regex_t *)pattern);
	free((void *)pattern);
}

static int set_profile_type(const struct flag *flag, const char *text, void *field)
{
	if (CONTAINER_OF(field, struct view_settings, profile_type)->takes_any_type)
		return flag_set_text(flag, text, field);
	CLEANUP(vec_drop) VEC(const char *) names = { 0 };
	for (const struct profile_type_info *type = profile_types; type->name; type++)
		vec_push(&names, type->name);
	vec_push(&names, NULL);
	return flag_choose(flag, text, names.items) < 0 ? -EINVAL
							: flag_set_text(flag, text, field);
}

int flag_set_sort(const struct flag *flag, const char *text, void *field)
{
	int choice = flag_choose(flag, text, (const char *const[]){ "flat", "cum", NULL });
	*(enum sort_order *)field = choice == 1 ? SORT_CUMULATIVE : SORT_FLAT;
	return MIN(choice, 0);
}

static int choose_measure(const struct flag *flag, struct view_settings *settings,
			  enum diff_measure measure)
{
	if (settings->measure_is_chosen && settings->diff.measure != measure)
		return flag_refuse(flag, "give only one of --shares, --absolute and --per");
	settings->measure_is_chosen = true;
	settings->diff.measure = measure;
	return 0;
}

static int set_shares(const struct flag *flag, const char *text, void *field)
{
	return choose_measure(flag, field, DIFF_SHARE);
}

static int set_absolute(const struct flag *flag, const char *text, void *field)
{
	return choose_measure(flag, field, DIFF_ABSOLUTE);
}

static int set_per(const struct flag *flag, const char *text, void *field)
{
	struct view_settings *settings = field;
	double *counts = settings->diff.operations;
	char *end;
	counts[0] = counts[1] = strtod(text, &end);
	/* "1,000" is one number with a separator, not 1 before and 0 after. */
	if (*end == ',' && (end[1] != '0' || end[2] == '.'))
		counts[1] = strtod(end + 1, &end);
	if (*end ||
	    !(counts[0] >= 1e-9 && counts[0] < 1e30 && counts[1] >= 1e-9 && counts[1] < 1e30))
		return flag_refuse(
			flag,
			"\"%s\" is not how many operations each side did; give two numbers above zero, such as 5000,6200",
			text);
	return choose_measure(flag, settings, DIFF_PER_OPERATION);
}

static int set_unit(const struct flag *flag, const char *text, void *field)
{
	CLEANUP(vec_drop) VEC(const char *) names = { 0 };
	for (const struct folded_unit *unit = folded_units; unit->name; unit++)
		vec_push(&names, unit->name);
	vec_push(&names, NULL);
	int choice = flag_choose(flag, text, names.items);
	*(const struct folded_unit **)field = &folded_units[MAX(choice, 0)];
	return MIN(choice, 0);
}

const struct flag input_flags[] = {
	{ "unit", 0, "samples|ns|us|ms|s|bytes",
	  "what the numbers of folded text count (default samples)", set_unit, AT(unit) },
	{ 0 },
};

const struct flag selection_flags[] = {
	{ "profile", 0, "TYPE", "the type of profile, such as cpu, offcpu or heap",
	  set_profile_type, AT(profile_type) },
	{ "sample-type", 0, "NAME", "which of its values, such as alloc_space or contentions",
	  flag_set_text, AT(sample_type) },
	{ "match", 0, "SELECTOR", "only samples with these labels, as in 'service_name=\"api\"'",
	  flag_set_selector, AT(match) },
	{ "focus", 0, "REGEX", "only stacks with a function that matches", set_regex, AT(focus) },
	{ "ignore", 0, "REGEX", "no stacks with a function that matches", set_regex, AT(ignore) },
	{ 0 },
};

const struct flag view_flags[] = {
	{ "by", 0, "function|line|file|module|LABEL",
	  "what a row or a frame stands for (default function)", flag_set_text, AT(options.by) },
	{ "sort", 0, "flat|cum", "by a function's own cost (the default), or with all it calls",
	  flag_set_sort, AT(options.sort) },
	{ "rows", 'n', "N", "show this many functions (default 30; 0 for all)", flag_set_count,
	  AT(options.max_rows), 0, UINT32_MAX },
	{ "calls", 0, "REGEX", "show the callers and callees of the functions that match",
	  set_regex, AT(options.calls) },
	{ "list", 0, "REGEX", "show the source lines of the functions that match, with their cost",
	  set_regex, AT(options.list) },
	{ "source-dir", 0, "DIR", "look for source files in this folder first", flag_set_text,
	  AT(options.source_dir) },
	{ 0 },
};

const struct flag comparison_flags[] = {
	{ "compare", 0, "SELECTOR", "show how the samples with these labels differ from the rest",
	  flag_set_selector, AT(compare) },
	{ "against", 0, "SELECTOR", "with --compare: from these, rather than from the rest",
	  flag_set_selector, AT(against) },
	{ "shares", 0, NULL, "compare shares of the total (the default, but for memory in use)",
	  set_shares, WHOLE_STRUCT },
	{ "absolute", 0, NULL, "compare cost per second; for memory in use, the amount",
	  set_absolute, WHOLE_STRUCT },
	{ "per", 0, "BEFORE[,AFTER]", "compare cost per operation, given how many each side did",
	  set_per, WHOLE_STRUCT },
	{ 0 },
};

void view_settings_drop(struct view_settings *settings)
{
	selector_free(settings->match);
	selector_free(settings->compare);
	selector_free(settings->against);
	view_regex_free(settings->focus);
	view_regex_free(settings->ignore);
	view_regex_free(settings->options.calls);
	view_regex_free(settings->options.list);
	outputs_drop(&settings->outputs);
	vec_free(&settings->output.paths);
}
