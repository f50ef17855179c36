/* split SECONDS: 60, 30 and 10% of its time in three chains. Prints its CPU time. */
#include "burn.h"

static OWN_FRAME void leaf(double seconds)
{
	burn(seconds);
}

static OWN_FRAME void sixty(double seconds)
{
	leaf(0.6 * seconds);
	STAY();
}

static OWN_FRAME void thirty_inner(double seconds)
{
	leaf(0.3 * seconds);
	STAY();
}

static OWN_FRAME void thirty(double seconds)
{
	thirty_inner(seconds);
	STAY();
}

static OWN_FRAME void ten(double seconds)
{
	burn(0.1 * seconds);
}

int main(int argc, char **argv)
{
	const double round = 0.25;
	double seconds = seconds_argument(argc, argv, 1);
	for (int i = 0; i * round < seconds; i++) {
		sixty(round);
		thirty(round);
		ten(round);
	}
	print_cpu_seconds(RUSAGE_SELF);
	return 0;
}
