/* A little of everything that DWARF has to tell: inlined calls, split and dropped functions, stubs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef APART
#define PLACED __attribute__((noinline, section(".apart")))
#else
#define PLACED __attribute__((noinline))
#endif

#ifndef ROUNDS
#define ROUNDS 256
#endif

int first_export(int rounds);
int last_export(const char *text);
int never_called(int rounds);

static volatile int sink;

static inline __attribute__((always_inline)) void innermost(int value)
{
	sink = value * 3;
}

static inline __attribute__((always_inline)) void middle(int value)
{
	if (value % 7 == 0)
		innermost(value + 1);
	innermost(value);
}

static PLACED int hidden_work(int rounds);

__attribute__((noinline)) int first_export(int rounds)
{
	if (__builtin_expect(rounds < 0, 0))
		abort();
	return hidden_work(rounds) + 1;
}

static int hidden_work(int rounds)
{
	for (int i = 0; i < rounds; i++)
		middle(i);
	return sink;
}

/* Long enough to lie over real code, where a linker drops it to address zero. */
int never_called(int rounds)
{
#pragma GCC unroll 256
	for (int i = 0; i < ROUNDS; i++)
		middle(rounds + i);
	return sink;
}

__attribute__((noinline)) int last_export(const char *text)
{
	middle((int)strlen(text));
	return puts(text);
}

int main(int argc, char **argv)
{
	return first_export(argc) + last_export(argv[0]) == 1;
}
