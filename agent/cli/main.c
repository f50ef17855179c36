#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "binary/library.h"
#include "cli/options.h"

int main(int argc, char **argv)
{
	if (argc > 1 && strcmp(argv[1], INDEXER_COMMAND) == 0)
		return indexer_main(argc - 1, argv + 1);
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts("wick " WICK_VERSION) < 0;
	log_error("give a command");
	return EXIT_USAGE;
}
