#include "base/log.h"
#include "cli/commands.h"
#include "cli/view_flags.h"
#include "profile/load.h"

int report_main(int argc, char **argv)
{
	CLEANUP(view_settings_drop) struct view_settings view = VIEW_SETTINGS_DEFAULT;
	const struct flag_group groups[] = {
		{ "Input", input_flags, &view },
		VIEW_FLAG_GROUPS(&view),
		{ 0 },
	};
	const struct command_line line = {
		.name = "report",
		.usage = "FILE [FLAGS]",
		.description =
			"Prints the functions of a profile by their cost, or converts it with -o. It reads pprof,\n"
			"folded text and speedscope files, gzipped or not; - is standard input.\n",
		.examples = "  wick report redis.pb.gz\n"
			    "  wick report redis.pb.gz --sort cum -n 100\n"
			    "  wick report redis.pb.gz --calls '^dictFind$'\n"
			    "  wick report redis.pb.gz --list '^dictFind$' --source-dir ~/redis\n"
			    "  wick report host.pb.gz --match 'service_name=\"api\"' --by thread\n"
			    "  wick report redis.pb.gz -o redis.svg -o redis.folded\n",
		.groups = groups,
		.max_operands = 1,
	};
	int first_operand = options_parse(&line, argc, argv);
	if (first_operand == argc)
		return log_failure(EXIT_USAGE, "give the profile to read: wick report FILE");
	int status = view_open(&view);
	if (status)
		return status;
	const char *path = argv[first_operand];
	CLEANUP(profile_drop) struct profile *profile = NULL;
	return profile_load_in(path, view.unit, &profile) ? EXIT_FAILURE
							  : view_show(&view, profile, path);
}
