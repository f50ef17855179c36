#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "profile/load.h"

#define DEFAULT_ROWS 30

static int set_sort(const struct flag *flag, const char *text, void *field)
{
	int choice = flag_choose(flag, text, (const char *const[]){ "flat", "cum", NULL });
	*(enum sort_order *)field = choice == 1 ? SORT_CUMULATIVE : SORT_FLAT;
	return MIN(choice, 0);
}

static const struct flag view_flags[] = {
	{ "sort", 0, "flat|cum", "by a function's own cost (the default), or with all it calls",
	  set_sort, offsetof(struct view_options, sort) },
	{ "rows", 'n', "N", "show this many functions (default 30; 0 for all)", flag_set_count,
	  offsetof(struct view_options, max_rows), 0, UINT32_MAX },
	{ 0 },
};

struct list_settings {
	const char *pattern, *source_dir;
};

static const struct flag list_flags[] = {
	{ "list", 0, "REGEX", "Show the source lines of the functions that match, with their cost.",
	  flag_set_text, offsetof(struct list_settings, pattern) },
	{ "source-dir", 0, "DIR", "Look for source files in this folder first.", flag_set_text,
	  offsetof(struct list_settings, source_dir) },
	{ 0 },
};

static int report(const char *path, const struct output_settings *output,
		  const struct view_options *view)
{
	CLEANUP(outputs_drop) struct outputs outputs = { 0 };
	int status = outputs_open(output, &outputs);
	if (status)
		return status;
	CLEANUP(profile_drop) struct profile *profile = NULL;
	if (profile_load(path, &profile))
		return EXIT_FAILURE;
	if (!profile_nr_samples(profile))
		return log_failure(EXIT_FAILURE, "%s holds no samples", path);
	if (view->list && !view_listing_has_match(profile, view->list))
		return log_failure(
			EXIT_FAILURE,
			"--list: no function in %s matches; `wick report` without it shows their names",
			path);
	return outputs_write(&outputs, profile, view) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int report_listing(const char *path, const struct output_settings *output,
			  struct view_options view, const struct list_settings *list)
{
	if (list->source_dir && access(list->source_dir, X_OK))
		return log_failure(EXIT_USAGE, "--source-dir: cannot enter %s: %s",
				   list->source_dir, strerror(errno));
	regex_t pattern;
	int err = regcomp(&pattern, list->pattern, REG_EXTENDED | REG_NOSUB);
	if (err) {
		char reason[128];
		regerror(err, &pattern, reason, sizeof(reason));
		return log_failure(
			EXIT_USAGE,
			"--list: %s; give a POSIX extended regular expression, with \\ before any of ()[]*+. that is part of a name",
			reason);
	}
	view.list = &pattern;
	view.source_dir = list->source_dir;
	int status = report(path, output, &view);
	regfree(&pattern);
	return status;
}

int report_main(int argc, char **argv)
{
	struct view_options view = { .max_rows = DEFAULT_ROWS };
	struct output_settings output = { 0 };
	struct list_settings list = { 0 };
	const struct flag_group groups[] = {
		{ "View", view_flags, &view },
		{ "Source lines", list_flags, &list },
		{ "Output", output_flags, &output },
		{ 0 },
	};
	const struct command_line line = {
		.name = "report",
		.usage = "FILE [FLAGS]",
		.description =
			"Prints the functions of a pprof file by their cost, or converts it with -o.\n",
		.examples = "  wick report redis.pb.gz\n"
			    "  wick report redis.pb.gz --sort cum -n 100\n"
			    "  wick report redis.pb.gz --list '^dictFind$' --source-dir ~/redis\n"
			    "  wick report redis.pb.gz -o redis.folded\n",
		.groups = groups,
		.max_operands = 1,
	};
	int first_operand = options_parse(&line, argc, argv);
	if (!output.paths.len) {
		vec_push(&output.paths, "-");
		output.format = output.format ? output.format : "table";
	}
	int status;
	if (first_operand == argc)
		status = log_failure(EXIT_USAGE, "give the profile to read: wick report FILE");
	else if (list.pattern)
		status = report_listing(argv[first_operand], &output, view, &list);
	else
		status = report(argv[first_operand], &output, &view);
	vec_free(&output.paths);
	return status;
}
