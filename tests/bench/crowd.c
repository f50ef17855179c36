/*
 * crowd KIND COUNT [PROGRAM]...: one way in which a host can be large. Each kind arrives over a few
 * seconds, uses the same CPU time at any COUNT (execs apart), and runs until it is killed.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../workloads/burn.h"

#define ARRIVAL_SECONDS 3.0
#define TURN_SECONDS 0.0005
#define LARGEST_PAGE 65536
#define STACK_DEPTH 20
#define TOKEN_OUT 100
#define TOKEN_IN 101

static long count;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void sleep_until(double time)
{
	double left = time - now();
	if (left > 0)
		usleep((useconds_t)(left * 1e6));
}

static void pace_arrival(double start, long number)
{
	sleep_until(start + ARRIVAL_SECONDS * (double)number / (double)count);
}

/* Calls nothing, so that it runs wherever its page is mapped. */
static OWN_FRAME __attribute__((aligned(LARGEST_PAGE))) void spin(int steps)
{
	for (int i = 0; i < steps; i++)
		STAY();
}

static OWN_FRAME void take_turn(void)
{
	for (double until = thread_cpu_seconds() + TURN_SECONDS; thread_cpu_seconds() < until;)
		spin(50000);
}

/* One byte in a pipe is the right to run, so a busy machine cannot make the crowd pile up. */
static void pass_token(void)
{
	if (write(TOKEN_IN, "", 1) != 1)
		err(1, "cannot pass the token");
}

static void make_pipe(void)
{
	int ends[2];
	if (pipe(ends) || dup2(ends[0], TOKEN_OUT) < 0 || dup2(ends[1], TOKEN_IN) < 0)
		err(1, "cannot make a pipe");
}

static void *take_turns(void *unused)
{
	for (char token; read(TOKEN_OUT, &token, 1) == 1;) {
		take_turn();
		pass_token();
		sleep_until(now() + TURN_SECONDS * (double)count / 2);
	}
	err(1, "cannot take the token");
}

/* Returns when the child has ended or stopped itself. */
static pid_t run(char *program, char *kind, char *argument)
{
	pid_t child;
	errno = posix_spawn(&child, program, NULL, NULL,
			    (char *[]){ program, kind, argument, NULL }, environ);
	if (errno || waitpid(child, NULL, WUNTRACED) < 0)
		err(1, "cannot run %s", program);
	return child;
}

static void processes(char **argv, int nr_programs)
{
	double began = now();
	for (long i = 0; i < count; pace_arrival(began, ++i))
		kill(run(argv[3 + i % nr_programs], "turns", argv[2]), SIGCONT);
	pass_token();
	pause();
}

static void threads(void *(*work)(void *))
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, (size_t)2 * LARGEST_PAGE);
	double began = now();
	for (long i = 0; i < count; pace_arrival(began, ++i))
		if (pthread_create(&(pthread_t){ 0 }, &small, work, NULL))
			errx(1, "cannot start thread %ld", i);
	pass_token();
	pause();
}

static void execs(char *program)
{
	double began = now();
	for (long i = 1;; i++) {
		run(program, "turn", "1");
		sleep_until(began + (double)i / (double)count);
	}
}

static void *map_spin(int file, void *place)
{
	extern char __executable_start[]; /* NOLINT: the linker's name. */
	void *code = mmap(place, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | (place ? MAP_FIXED : 0),
			  file, (char *)spin - __executable_start);
	if (code == MAP_FAILED)
		err(1, "cannot map code");
	return code;
}

/* Runs the code of every mapping, and maps a hundredth of them anew each second. */
static void mappings(void)
{
	int file = open("/proc/self/exe", O_RDONLY);
	void **places = (void **)calloc(count, sizeof(*places));
	if (!places)
		err(1, "cannot keep the mappings");
	double began = now();
	for (long i = 0; i < count; pace_arrival(began, ++i))
		places[i] = map_spin(file, NULL);
	began = now();
	for (long turn = 0, renewed = 0;; turn++) {
		((void (*)(int))places[turn % count])(50000);
		if ((double)renewed < (now() - began) * (double)count / 100)
			map_spin(file, places[renewed++ % count]);
	}
}

/* Each bit of @path picks a call, so there are 2 ^ STACK_DEPTH stacks by name and by address. */
static void left(uint64_t path, int depth);
static void right(uint64_t path, int depth);

static inline __attribute__((always_inline)) void descend(uint64_t path, int depth)
{
	if (depth)
		(path & 1 ? left : right)(path >> 1, depth - 1);
	else
		spin(20000);
	STAY();
}

static OWN_FRAME void left(uint64_t path, int depth)
{
	descend(path, depth);
}

static OWN_FRAME void right(uint64_t path, int depth)
{
	descend(path, depth);
}

static void *wander(void *unused)
{
	for (uint64_t path = gettid();; path = path * 6364136223846793005 + 1)
		left(path >> 40, STACK_DEPTH);
	return NULL;
}

int main(int argc, char **argv)
{
	count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	const char *kind = count > 0 ? argv[1] : "";
	if (!strcmp(kind, "turn")) {
		take_turn();
		return 0;
	}
	if (!strcmp(kind, "turns")) {
		(void)raise(SIGSTOP);
		take_turns(NULL);
	}
	make_pipe();
	if (!strcmp(kind, "processes") && argc > 3)
		processes(argv, argc - 3);
	else if (!strcmp(kind, "threads"))
		threads(take_turns);
	else if (!strcmp(kind, "execs"))
		execs(argv[0]);
	else if (!strcmp(kind, "mappings"))
		mappings();
	else if (!strcmp(kind, "stacks"))
		threads(wander);
	else
		errx(2, "usage: crowd processes|threads|execs|mappings|stacks COUNT [PROGRAM]...");
	return 0;
}
