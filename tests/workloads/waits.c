/* waits SCENE AMOUNT: threads that wait in known ways. Each prints what it measured, in seconds. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef SHORT_SLEEP_US
#define SHORT_SLEEP_US 300
#endif
#define MAX_THREADS 2048
#define SECCOMP_MODE_STRICT 1 /* musl-gcc has no kernel headers. */
#define CHECK(condition)             \
	if (!(condition)) {          \
		perror(#condition);  \
		_exit(EXIT_FAILURE); \
	}

static double amount, deadline;
static int pipe_ends[2], back_ends[2], socket_ends[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_t threads[MAX_THREADS];
static size_t nr_threads;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double off_cpu(void)
{
	return now() - thread_cpu_seconds();
}

/* Defines NAME(), and NAME_seconds: how long its calls were off the CPU. */
#define TIMED(name, ...)                              \
	static _Thread_local double name##_seconds;   \
	static OWN_FRAME void name(void)              \
	{                                             \
		double before = off_cpu();            \
		__VA_ARGS__;                          \
		name##_seconds += off_cpu() - before; \
	}
#define REPORT(name) printf(#name " %f\n", name##_seconds)

static void take(int fd)
{
	char byte;
	CHECK(read(fd, &byte, 1) >= 0);
}

static void give(int fd)
{
	CHECK(write(fd, "x", 1) == 1);
}

static void pin(pthread_t thread, int nth)
{
	cpu_set_t allowed, one;
	CHECK(!sched_getaffinity(getpid(), sizeof(allowed), &allowed));
	CPU_ZERO(&one);
	nth %= CPU_COUNT(&allowed);
	for (int cpu = 0; !CPU_COUNT(&one); cpu++)
		if (CPU_ISSET(cpu, &allowed) && !nth--)
			CPU_SET(cpu, &one);
	pthread_setaffinity_np(thread, sizeof(one), &one);
}

struct part {
	const char *name;
	void (*play)(void);
};

static void *run_part(void *argument)
{
	const struct part *part = argument;
	pthread_setname_np(pthread_self(), part->name);
	double start = now();
	part->play();
	printf("%s %f\n", part->name, now() - start);
	return NULL;
}

#define START(function)                                                                        \
	do {                                                                                   \
		static const struct part part = { #function, function };                       \
		CHECK(!pthread_create(&threads[nr_threads++], NULL, run_part, (void *)&part)); \
	} while (0)

TIMED(long_sleep, usleep(30000))
TIMED(short_sleep, usleep(SHORT_SLEEP_US))
TIMED(pipe_wait, take(pipe_ends[0]))
TIMED(socket_wait, take(socket_ends[0]))
TIMED(first_spin, burn(0.01))
TIMED(second_spin, burn(0.01))
TIMED(quick_wait, take(back_ends[0]))
TIMED(long_stall, take(back_ends[0]))

/* Short waits beside long ones, which must not swallow them. */
static void sleeper(void)
{
	while (now() < deadline) {
		long_sleep();
		for (int i = 0; i < 60; i++)
			short_sleep();
	}
	REPORT(long_sleep);
	REPORT(short_sleep);
}

static void writer(void)
{
	while (now() < deadline) {
		usleep(3000);
		give(pipe_ends[1]);
		give(socket_ends[1]);
	}
	close(pipe_ends[1]);
	close(socket_ends[1]);
}

#define REPEATER(thread, step, first)    \
	static void thread(void)         \
	{                                \
		first;                   \
		while (now() < deadline) \
			step();          \
		REPORT(step);            \
	}
REPEATER(pipe_reader, pipe_wait, )
REPEATER(socket_reader, socket_wait, )
REPEATER(first_spinner, first_spin, pin(pthread_self(), 0))
REPEATER(second_spinner, second_spin, pin(pthread_self(), 0))

static void known(void)
{
	START(sleeper);
	START(writer);
	START(pipe_reader);
	START(socket_reader);
	START(first_spinner);
	START(second_spinner);
}

static void spin(void)
{
	START(first_spinner);
}

/* Each time it has fallen asleep, the reader is bound to another CPU. */
static void hop(void)
{
	int hops = 0;
	START(pipe_reader);
	while (now() < deadline) {
		usleep(5000);
		pin(threads[0], hops++);
		give(pipe_ends[1]);
	}
	close(pipe_ends[1]);
}

static void echo(void)
{
	pin(pthread_self(), 0);
	for (char byte; read(pipe_ends[0], &byte, 1) == 1; give(back_ends[1]))
		if (byte == 's')
			usleep(1100000);
}

/* One stall among very many short waits of the same thread. */
static void stall(void)
{
	START(echo);
	for (int half = 0; half < 2; half++) {
		for (int i = 0; i < amount; i++) {
			give(pipe_ends[1]);
			quick_wait();
		}
		if (!half) {
			CHECK(write(pipe_ends[1], "s", 1) == 1);
			long_stall();
		}
	}
	close(pipe_ends[1]);
	REPORT(long_stall);
}

/* On one CPU, so that it measures switches and not the wake-up of an idle CPU. */
static void ping_pong(void)
{
	START(echo);
	pin(pthread_self(), 0);
	clock_t start = clock();
	for (int i = 0; i < amount; i++) {
		give(pipe_ends[1]);
		take(back_ends[0]);
	}
	printf("round_trips %f\n", (double)(clock() - start) / CLOCKS_PER_SEC);
	close(pipe_ends[1]);
}

/* The kernel kills the child for any call but read(), write() and exit(). */
static void sandboxed(void)
{
	if (!fork()) {
		close(pipe_ends[1]);
		CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		for (char byte; read(pipe_ends[0], &byte, 1) == 1;)
			give(back_ends[1]);
		syscall(SYS_exit, EXIT_SUCCESS);
	}
	close(back_ends[1]);
	for (; now() < deadline; take(back_ends[0]))
		give(pipe_ends[1]);
	close(pipe_ends[1]);
	int status = 0;
	CHECK(wait(&status) > 0 && status == 0);
	exit(EXIT_SUCCESS);
}

TIMED(stuck_on_mutex, pthread_mutex_lock(&mutex))
TIMED(stuck_on_rwlock, pthread_rwlock_rdlock(&rwlock))
TIMED(idle_in_pool, pthread_mutex_lock(&guard), pthread_cond_wait(&never, &guard))
TIMED(idle_in_poll, poll(&(struct pollfd){ back_ends[0], POLLIN }, 1, -1))
TIMED(wait_for_child, wait(NULL))
TIMED(write_through, {
	int fd = open("written", O_WRONLY | O_CREAT | O_DSYNC, 0600);
	CHECK(fd >= 0 && write(fd, threads, sizeof(threads)) > 0 && !close(fd));
})
REPEATER(disk_writer, write_through, )

static void disk(void)
{
	START(disk_writer);
}

/* Nothing here ever runs again. AMOUNT is the size of the pool. */
static void stuck(void)
{
	pthread_mutex_lock(&mutex);
	pthread_rwlock_wrlock(&rwlock);
	if (!fork()) {
		close(pipe_ends[1]);
		take(pipe_ends[0]);
		_exit(EXIT_SUCCESS);
	}
	START(stuck_on_mutex);
	START(stuck_on_rwlock);
	START(idle_in_poll);
	START(wait_for_child);
	START(socket_wait);
	while (amount-- > 0 && nr_threads < MAX_THREADS)
		START(idle_in_pool);
	pause();
}

/* AMOUNT threads that each wake a hundred times a second, for two seconds. */
TIMED(crowd_sleep, usleep(10000))
REPEATER(crowd_member, crowd_sleep, )

static void crowd(void)
{
	deadline = now() + 2;
	while (amount-- > 0 && nr_threads < MAX_THREADS)
		START(crowd_member);
}

int main(int argc, char **argv)
{
	static const struct part scenes[] = {
		{ "known", known }, { "sandboxed", sandboxed }, { "spin", spin },
		{ "hop", hop },	    { "stall", stall },		{ "disk", disk },
		{ "stuck", stuck }, { "crowd", crowd },		{ "ping-pong", ping_pong },
	};
	CHECK(argc == 3 && !pipe(pipe_ends) && !pipe(back_ends));
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends));
	amount = seconds_argument(argc, argv, 2);
	deadline = now() + amount;
	for (size_t i = 0; i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(scenes[i].name, argv[1]) == 0)
			scenes[i].play();
	for (size_t i = 0; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	return nr_threads ? EXIT_SUCCESS : EXIT_FAILURE;
}
