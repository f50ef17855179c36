#include <string.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/view_flags.h"
#include "profile/load.h"

#define EXIT_REGRESSION 3
#define NO_GATE (-1)

static int set_points(const struct flag *flag, const char *text, void *field)
{
	char *end;
	double points = strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%") != 0) || !(points >= 0 && points < 100))
		return flag_refuse(
			flag,
			"\"%s\" is not a number of percentage points; give one from 0 to below 100, such as 2.5",
			text);
	*(double *)field = points;
	return 0;
}

static int judge_regression(void *context, const struct diff *shares)
{
	double limit = *(const double *)context;
	const struct diff_row *worst = NULL;
	size_t count = 0;
	VEC_EACH(row, &shares->rows) {
		/* Rounding must not take a rise of exactly the limit past it. */
		if (!row->flat.is_significant || change_size(&row->flat) <= limit + 1e-9)
			continue;
		count++;
		if (!worst || change_size(&row->flat) > change_size(&worst->flat))
			worst = row;
	}
	if (!worst)
		return EXIT_SUCCESS;
	char others[48] = "";
	if (count > 1)
		(void)snprintf(others, sizeof(others), ", as did %zu more", count - 1);
	return log_failure(EXIT_REGRESSION,
			   "%s went from %.2f%% to %.2f%% and so rose by more than %g points%s",
			   worst->name, worst->flat.before, worst->flat.after, limit, others);
}

static int diff_files(struct view_settings *view, const char *paths[2], double *fail_above)
{
	CLEANUP(profile_drop) struct profile *before = NULL;
	CLEANUP(profile_drop) struct profile *after = NULL;
	if (profile_load_in(paths[0], view->unit, &before))
		return EXIT_FAILURE;
	if (paths[0] == paths[1])
		after = profile_share(before);
	else if (profile_load_in(paths[1], view->unit, &after))
		return EXIT_FAILURE;
	return view_show_diff(view, (struct profile *[]){ before, after }, paths,
			      *fail_above < 0 ? NULL : judge_regression, fail_above);
}

int diff_main(int argc, char **argv)
{
	static const struct flag gate_flags[] = {
		{ "fail-above", 0, "POINTS",
		  "exit 3 if a function's flat share rose significantly, and by\nmore than this many percentage points",
		  set_points },
		{ 0 },
	};
	double fail_above = NO_GATE;
	CLEANUP(view_settings_drop) struct view_settings view = VIEW_SETTINGS_DEFAULT;
	const struct flag_group groups[] = {
		{ "Gate", gate_flags, &fail_above },
		{ "Input", input_flags, &view },
		VIEW_FLAG_GROUPS(&view),
		{ 0 },
	};
	const struct command_line line = {
		.name = "diff",
		.usage = "BEFORE AFTER [FLAGS]",
		.description =
			"Prints the functions whose cost changed by more than sampling noise explains, each with\n"
			"a confidence interval. With --compare, one file holds both sides.\n",
		.examples =
			"  wick diff old.pb.gz new.pb.gz\n"
			"  wick diff old.pb.gz new.pb.gz --per 50000,61200\n"
			"  wick diff old.pb.gz new.pb.gz --fail-above 2 -o change.svg\n"
			"  wick diff host.pb.gz --compare 'pod=\"api-canary\"' --against 'pod=~\"api-.*\"'\n",
		.groups = groups,
		.max_operands = 2,
	};
	int first_operand = options_parse(&line, argc, argv);
	if (argc - first_operand < (view.compare ? 1 : 2))
		return log_failure(
			EXIT_USAGE,
			"give two profiles, as in `wick diff BEFORE AFTER`, or one and --compare SELECTOR");
	const char *paths[] = { argv[first_operand], argv[argc - 1] };
	if (paths[0] != paths[1] && strcmp(paths[0], "-") == 0 && strcmp(paths[1], "-") == 0)
		return log_failure(EXIT_USAGE, "only one profile can come from standard input");
	return view_open(&view) ?: diff_files(&view, paths, &fail_above);
}
