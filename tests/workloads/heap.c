/* Allocates known amounts at known places. Each scenario is a row at the end. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "burn.h"

#define MIB (1L << 20)
#define BLOCK_SIZE 32768
#define NR_THREADS 4

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

static OWN_FRAME void leak(size_t size)
{
	kept = malloc(size);
}

static OWN_FRAME void churn(size_t size)
{
	void *volatile block = malloc(size);
	free(block);
}

/* @count blocks stay, and three times as many bytes come and go. */
static void *leak_and_churn(void *count)
{
	for (long i = 0; i < *(long *)count; i++) {
		leak(BLOCK_SIZE);
		churn(3L * BLOCK_SIZE);
	}
	return NULL;
}

static void mixed(long count)
{
	leak_and_churn(&count);
}

static void threads(long count)
{
	pthread_t all[NR_THREADS];
	count /= NR_THREADS;
	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&all[i], NULL, leak_and_churn, &count);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(all[i], NULL);
}

#define SITE(name, call)                  \
	static OWN_FRAME void *name(void) \
	{                                 \
		void *block = NULL;       \
		call;                     \
		kept = block;             \
		return block;             \
	}

/* Large enough that every one is sampled, so the profile must be exact. */
SITE(by_malloc, block = malloc(MIB))
SITE(by_calloc, block = calloc(4, MIB / 4))
SITE(by_realloc_of_nothing, block = realloc((kept = NULL, kept), MIB))
SITE(by_aligned_alloc, block = aligned_alloc(4096, MIB))
SITE(by_memalign, block = memalign(4096, MIB))
SITE(by_posix_memalign, (void)!posix_memalign(&block, 4096, MIB))
SITE(by_valloc, block = valloc(MIB))
SITE(before_growing, block = malloc(MIB))
SITE(by_growing, block = realloc(before_growing(), 2 * MIB))
SITE(before_failing, block = malloc(MIB))
SITE(by_failing, block = realloc(before_failing(), too_much))
SITE(by_asking_too_much, block = malloc(too_much))

/* Of each form, @count blocks stay and as many are freed. */
static void forms(long count)
{
	void *(*const sites[])(void) = {
		by_malloc,	    by_calloc,	 by_realloc_of_nothing,
		by_aligned_alloc,   by_memalign, by_posix_memalign,
		by_valloc,	    by_growing,	 by_failing,
		by_asking_too_much,
	};
	for (long i = 0; i < count; i++)
		for (size_t site = 0; site < sizeof(sites) / sizeof(*sites); site++) {
			sites[site]();
			free(sites[site]());
		}
}

static void *free_all(void *blocks)
{
	for (void **block = blocks; *block; block++)
		free(*block);
	return NULL;
}

static void handed_over(long count)
{
	static void *blocks[1024];
	for (long i = 0; i < count && i < 1023; i++)
		blocks[i] = by_malloc();
	pthread_t thread;
	pthread_create(&thread, NULL, free_all, (void *)blocks);
	pthread_join(thread, NULL);
}

/* As the kernel's headers have it, which musl's compiler does not see. */
struct filter_step {
	uint16_t code;
	uint8_t if_true, if_false;
	uint32_t operand;
};

/* Dies on any system call from 335 on, which is the one behind return probes on x86-64. */
static void sandboxed(long count)
{
	static const struct filter_step steps[] = {
		{ 0x20, 0, 0, 0 },	    /* Load the call's number. */
		{ 0x35, 0, 1, 335 },	    /* From this one on, */
		{ 0x06, 0, 0, 0x80000000 }, /* kill; */
		{ 0x06, 0, 0, 0x7fff0000 }, /* else allow. */
	};
	const struct {
		unsigned short len;
		const struct filter_step *steps;
	} filter = { sizeof(steps) / sizeof(*steps), steps };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, 2, &filter))
		abort();
	mixed(count);
}

/*
 * Takes lines: "leak" keeps @count MiB, any word churns as many, and "burn" also uses the CPU. It
 * answers each with the first bytes of malloc(), which show whether it has a breakpoint.
 */
static void on_request(long count)
{
	char line[16];
	do {
		uint32_t code;
		void *(*volatile function)(size_t) = malloc;
		memcpy(&code, (const void *)function, sizeof(code));
		printf("%x\n", code);
		(void)fflush(stdout);
		if (!fgets(line, sizeof(line), stdin))
			return;
		for (long i = 0; i < count && *line == 'l'; i++)
			leak(MIB);
		for (long i = 0; i < count && *line != '\n'; i++)
			churn(MIB);
		if (*line == 'b')
			burn(0.06);
	} while (1);
}

/* An allocator of its own: it grows by @count MiB, and stays until its input ends. */
static void mapped(long count)
{
	char *memory =
		mmap(NULL, count * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char line[16];
	by_malloc();
	if (fgets(line, sizeof(line), stdin))
		memset(memory, 1, count * MIB);
	while (fgets(line, sizeof(line), stdin))
		;
}

/* Prints the nanoseconds that one malloc and its free take. */
static void timed(long count)
{
	double start = thread_cpu_seconds();
	for (long i = 0; i < count; i++)
		churn(64);
	printf("%f\n", (thread_cpu_seconds() - start) * 1e9 / (double)count);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long count);
	} scenarios[] = {
		{ "mixed", mixed },	    { "threads", threads },
		{ "forms", forms },	    { "handed_over", handed_over },
		{ "sandboxed", sandboxed }, { "on_request", on_request },
		{ "mapped", mapped },	    { "timed", timed },
	};
	for (size_t i = 0; argc == 3 && i < sizeof(scenarios) / sizeof(*scenarios); i++)
		if (strcmp(argv[1], scenarios[i].name) == 0) {
			scenarios[i].run(strtol(argv[2], NULL, 10));
			return 0;
		}
	return 2;
}
