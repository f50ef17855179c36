/* Usage: branches DEPTH. Spins under random chains of left() and right(): 2^DEPTH stacks in all. */
#include <stdint.h>
#include <stdlib.h>

#define KEEP_FRAME __attribute__((noinline))

static volatile uint64_t sink;

static KEEP_FRAME void spin(void)
{
	for (int i = 0; i < 20000; i++)
		sink++;
}

static void right(uint64_t path, int depth);

#define BRANCH(name, after)                                   \
	static KEEP_FRAME void name(uint64_t path, int depth) \
	{                                                     \
		if (depth == 1)                               \
			spin();                               \
		else if (path & 1)                            \
			left(path >> 1, depth - 1);           \
		else                                          \
			right(path >> 1, depth - 1);          \
		sink += (after);                              \
	}

BRANCH(left, 1)
BRANCH(right, 2)

int main(int argc, char **argv)
{
	int depth = argc > 1 ? atoi(argv[1]) : 2;
	for (uint64_t state = 1;;) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		left(state >> 20, depth + 1);
	}
}
