/*
 * Works in a function whose name is chosen with -DWORK=name, so that builds differ in names alone.
 * As a program: named_work SECONDS [PROGRAM ARGUMENTS...] then becomes PROGRAM. As a library:
 * enter().
 */
#include <unistd.h>

#include "burn.h"

#ifndef WORK
#define WORK work
#endif

void enter(double seconds);
void spin(void);

/* Refers to nothing else, so it runs at any address. */
__attribute__((aligned(64))) void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		STAY();
}

static OWN_FRAME void WORK(double seconds)
{
	burn(seconds);
}

OWN_FRAME void enter(double seconds)
{
	WORK(seconds);
	STAY();
}

int main(int argc, char **argv)
{
	enter(seconds_argument(argc, argv, 1));
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
