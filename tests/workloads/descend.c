/* descend DEPTH SECONDS: works at the bottom of that many frames, which alternate in kind. */
#include "burn.h"

static OWN_FRAME void bottom(double seconds)
{
	burn(seconds);
}

static void odd(int depth, double seconds);

static OWN_FRAME void even(int depth, double seconds)
{
	volatile char padding[72];
	padding[0] = 0;
	if (depth > 1)
		odd(depth - 1, seconds);
	else
		bottom(seconds);
	padding[1] = padding[0];
}

static OWN_FRAME void odd(int depth, double seconds)
{
	if (depth > 1)
		even(depth - 1, seconds);
	else
		bottom(seconds);
	STAY();
}

int main(int argc, char **argv)
{
	even((int)seconds_argument(argc, argv, 1), seconds_argument(argc, argv, 2));
	return 0;
}
