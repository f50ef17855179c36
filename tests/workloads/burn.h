/* Uses a known amount of CPU time, in frames that the compiler must leave as they are written. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
/* Or a sample would now and then have a PLT entry among the program's own frames. */
__attribute__((noplt)) int clock_gettime(clockid_t clock, struct timespec *now);
#endif
/* After a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline double thread_cpu_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void burn(double seconds)
{
	for (double until = thread_cpu_seconds() + seconds; thread_cpu_seconds() < until;)
		for (int i = 0; i < 400000; i++)
			STAY();
}

static inline double seconds_argument(int argc, char **argv, int position)
{
	return position < argc ? strtod(argv[position], NULL) : 1;
}

static inline void print_cpu_seconds(int who)
{
	struct rusage usage;
	getrusage(who, &usage);
	printf("%f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
}
