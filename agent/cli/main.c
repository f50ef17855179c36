#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "cli/options.h"

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts("wick " WICK_VERSION) < 0;
	log_error("give a command");
	return EXIT_USAGE;
}
