/* wander SECONDS: hardly ever has the same stack twice. Prints its CPU time. */
#include "burn.h"

static void right(unsigned path, int depth);

static OWN_FRAME void left(unsigned path, int depth)
{
	if (!depth)
		burn(1e-5);
	else
		(path % 2 ? right : left)(path / 2, depth - 1);
	STAY();
}

static OWN_FRAME void right(unsigned path, int depth)
{
	if (!depth)
		burn(2e-5);
	else
		(path % 2 ? left : right)(path / 2, depth - 1);
	STAY();
}

int main(int argc, char **argv)
{
	for (unsigned step = 0; thread_cpu_seconds() < seconds_argument(argc, argv, 1); step++)
		left(step * 2654435761U, 24);
	print_cpu_seconds(RUSAGE_SELF);
	return 0;
}
