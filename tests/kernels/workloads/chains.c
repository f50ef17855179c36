/*
 * Usage: chains MODE MILLISECONDS [paused]
 * Spends that much CPU time below main > outer > middle > inner, in the way that MODE names.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used))
#define RECURSION_DEPTH 400

/* Written after each call, so that none is a tail call. */
static volatile unsigned long sink;
static volatile sig_atomic_t time_is_up;

/* A leaf: on arm64 its return address never leaves the link register. */
FRAME static void spin(void)
{
	while (!time_is_up)
		sink++;
}

FRAME static void read_zeros(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	while (!time_is_up)
		sink += read(fd, buffer, sizeof(buffer));
}

/* The coarse clock is read in the vDSO whatever the clock source. */
FRAME static void read_clock(void)
{
	struct timespec now;
	while (!time_is_up)
		sink += clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

FRAME static void handler(int number)
{
	spin();
	sink++;
}

/* Another leaf, so its caller is known only from the registers in the signal frame. */
FRAME static void await_signal(void)
{
	while (!time_is_up)
		sink--;
}

static void do_nothing(int number)
{
}

/* Much of this is the kernel building and taking down signal frames. */
FRAME static void raise_signals(void)
{
	pid_t self = getpid();
	signal(SIGUSR1, do_nothing);
	while (!time_is_up)
		sink += kill(self, SIGUSR1);
}

FRAME static void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	sink++;
}

static void after_cpu_time(int timer, long milliseconds, int number, void (*action)(int))
{
	struct itimerval once = { .it_value = { milliseconds / 1000, milliseconds % 1000 * 1000 } };
	signal(number, action);
	setitimer(timer, &once, NULL);
}

FRAME static void inner(const char *mode)
{
	if (!strcmp(mode, "leaf")) {
		spin();
	} else if (!strcmp(mode, "kernel")) {
		read_zeros();
	} else if (!strcmp(mode, "vdso")) {
		read_clock();
	} else if (!strcmp(mode, "signal")) {
		after_cpu_time(ITIMER_VIRTUAL, 50, SIGVTALRM, handler);
		await_signal();
	} else if (!strcmp(mode, "sigreturn")) {
		raise_signals();
	} else if (!strcmp(mode, "deep")) {
		recurse(RECURSION_DEPTH);
	} else {
		exit(2);
	}
	sink++;
}

FRAME static void middle(const char *mode)
{
	inner(mode);
	sink++;
}

FRAME static void outer(const char *mode)
{
	middle(mode);
	sink++;
}

static void end_work(int number)
{
	time_is_up = 1;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (argc > 3)
		raise(SIGSTOP);
	after_cpu_time(ITIMER_PROF, atol(argv[2]), SIGPROF, end_work);
	outer(argv[1]);
	return 0;
}
