#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "binary/library.h"
#include "cli/commands.h"
#include "cli/options.h"

static const struct subcommand {
	const char *name, *summary;
	int (*run)(int argc, char **argv);
} subcommands[] = {
	{ "agent", "Profile continuously, to Pyroscope, Parca, OTLP or a local history",
	  agent_main },
	{ "record", "Profile a command, a process, a cgroup or everything, to a file",
	  record_main },
	{ "query", "Show what the agent's local history has for a time range", query_main },
	{ "top", "Show live which functions, processes or services cost the most", top_main },
	{ "report", "Print a profile's functions by their cost, or convert it", report_main },
	{ "diff", "Say which functions changed between two profiles, beyond noise", diff_main },
	{ "check", "Say whether this host can run wick, and if not, why", check_main },
};

static void print_help(FILE *out)
{
	(void)fputs(
		"wick profiles any program on Linux, with whole stacks and no change to the program.\n\n"
		"Usage: wick COMMAND [FLAGS]\n\nCommands:\n",
		out);
	for (size_t i = 0; i < ARRAY_LEN(subcommands); i++)
		(void)fprintf(out, "  %-8s %s\n", subcommands[i].name, subcommands[i].summary);
	(void)fputs(
		"\nExamples:\n"
		"  sudo wick record -o build.pb.gz -- make -j8\n"
		"  wick report build.pb.gz\n"
		"  sudo wick agent --pyroscope http://localhost:4040\n\n"
		"`wick COMMAND --help` lists a command's flags; `wick --version` prints the version.\n",
		out);
}

static int run_subcommand(int argc, char **argv)
{
	const char *nearest = NULL;
	for (size_t i = 0; i < ARRAY_LEN(subcommands); i++) {
		if (strcmp(argv[0], subcommands[i].name) == 0)
			return subcommands[i].run(argc, argv);
		options_consider(argv[0], subcommands[i].name, &nearest);
	}
	const char *kind = *argv[0] == '-' ? "flag" : "command";
	if (nearest)
		return log_failure(EXIT_USAGE, "unknown %s \"%s\"; did you mean `wick %s`?", kind,
				   argv[0], nearest);
	return log_failure(EXIT_USAGE, "unknown %s \"%s\"; see `wick --help`", kind, argv[0]);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], INDEXER_COMMAND) == 0)
		return indexer_main(argc - 1, argv + 1);
	if (strcmp(argv[1], "--version") == 0)
		return puts("wick " WICK_VERSION) < 0;
	if (strcmp(argv[1], "help") == 0 && argc > 2)
		return run_subcommand(2, (char *[]){ argv[2], "--help", NULL });
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
	    strcmp(argv[1], "help") == 0) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	/* If our parent ignored it, the kernel would reap our children before we could. */
	(void)signal(SIGCHLD, SIG_DFL);
	return run_subcommand(argc - 1, argv + 1);
}
