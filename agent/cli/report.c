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
	{ "sort", 0, "flat|cum", "By a function's own cost (flat), or with all it calls (cum).",
	  set_sort, offsetof(struct view_options, sort) },
	{ "rows", 'n', "N", "Show this many functions (30); 0 for all.", flag_set_count,
	  offsetof(struct view_options, max_rows), 0, UINT32_MAX },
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
	return outputs_write(&outputs, profile, view) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int report_main(int argc, char **argv)
{
	struct view_options view = { .max_rows = DEFAULT_ROWS };
	struct output_settings output = { 0 };
	const struct flag_group groups[] = {
		{ "View", view_flags, &view },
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
			    "  wick report redis.pb.gz -o redis.folded\n",
		.groups = groups,
		.max_operands = 1,
	};
	int first_operand = options_parse(&line, argc, argv);
	if (!output.paths.len) {
		vec_push(&output.paths, "-");
		output.format = output.format ? output.format : "table";
	}
	int status =
		first_operand < argc
			? report(argv[first_operand], &output, &view)
			: log_failure(EXIT_USAGE, "give the profile to read: wick report FILE");
	vec_free(&output.paths);
	return status;
}
