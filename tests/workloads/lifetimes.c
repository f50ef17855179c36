/* Processes and code that come and go. The first argument picks the scene. */
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static int run_child(pid_t child, char **command)
{
	if (child == 0)
		_exit(execvp(command[0], command));
	int status = 1;
	waitpid(child, &status, 0);
	return status != 0;
}

/* timed COMMAND...: prints the CPU time of the command and all below it. */
static int timed(char **arguments)
{
	int failed = run_child(fork(), arguments);
	print_cpu_seconds(RUSAGE_CHILDREN);
	return failed;
}

static OWN_FRAME void in_child(void)
{
	burn(0.003);
}

/* forks: children that never exec, each gone in 3 ms. */
static OWN_FRAME int forks(char **arguments)
{
	for (int i = 0; i < 300; i++) {
		if (fork() == 0) {
			in_child();
			_exit(0);
		}
		wait(NULL);
	}
	return 0;
}

static OWN_FRAME void call_first(void (*enter)(double), double seconds)
{
	enter(seconds);
	STAY();
}

static OWN_FRAME void call_second(void (*enter)(double), double seconds)
{
	enter(seconds);
	STAY();
}

/* plugins FIRST SECOND SECONDS TIMES: loads each in turn, and prints where. */
static OWN_FRAME int plugins(char **arguments)
{
	for (long i = 0; i < strtol(arguments[3], NULL, 10); i++) {
		void *library = dlopen(arguments[i % 2], RTLD_NOW);
		void *enter = library ? dlsym(library, "enter") : NULL;
		if (!enter)
			return 1;
		printf("%p\n", enter);
		(i % 2 ? call_second : call_first)((void (*)(double))enter,
						   strtod(arguments[2], NULL));
		dlclose(library);
	}
	return 0;
}

/* one_pid FIRST SECOND: runs each in turn, always as pid 7777 of this namespace. */
static int one_pid(char **arguments)
{
	int failed = 0;
	for (int i = 0; i < 80 && !failed; i++) {
		pid_t wanted = 7777;
		struct clone_args how = { .exit_signal = SIGCHLD,
					  .set_tid = (size_t)&wanted,
					  .set_tid_size = 1 };
		pid_t child = (pid_t)syscall(SYS_clone3, &how, sizeof(how));
		failed =
			child < 0 || run_child(child, (char *[]){ arguments[i % 2], "0.01", NULL });
	}
	return failed;
}

static OWN_FRAME void *survivor(void *seconds)
{
	prctl(PR_SET_NAME, "survivor");
	burn(strtod(seconds, NULL));
	return NULL;
}

/* leaderless SECONDS: the main thread leaves, and another works on. */
static int leaderless(char **arguments)
{
	pthread_t thread;
	pthread_create(&thread, NULL, survivor, arguments[0]);
	return (int)syscall(SYS_exit, 0);
}

static OWN_FRAME void before_renaming(void)
{
	burn(0.3);
}

static OWN_FRAME void after_renaming(void)
{
	burn(0.3);
}

/* renames NAME... */
static int renames(char **arguments)
{
	before_renaming();
	prctl(PR_SET_NAME, arguments[0]);
	after_renaming();
	while (*++arguments) {
		prctl(PR_SET_NAME, *arguments);
		burn(0.3);
	}
	return 0;
}

/* joins FILE: writes its pid there half way, as to cgroup.procs. */
static int joins(char **arguments)
{
	burn(0.6);
	FILE *members = fopen(arguments[0], "w");
	if (!members || fprintf(members, "%d", getpid()) < 0 || fclose(members))
		return 1;
	burn(0.4);
	return 0;
}

/* twice_mapped: calls through a stub with a frame pointer that lies in a memfd, as a JIT's may. */
static OWN_FRAME int twice_mapped(char **arguments)
{
#ifdef __aarch64__
	static const unsigned stub[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#else
	static const unsigned char stub[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif
	int fd = memfd_create("jit", 0);
	if (write(fd, stub, sizeof(stub)) < 0 || ftruncate(fd, 1L << 40))
		return 1;
	void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
	for (int i = 0; i < 4; i++)
		((void (*)(void (*)(void)))code)(before_renaming);
	/* A frame record of its own, which arm64 needs to find its way back to tables. */
	return __builtin_frame_address(0) == NULL;
}

/* floods COMMAND...: after a byte of input, maps more than a perf ring can report, then becomes
 * COMMAND. */
static int floods(char **arguments)
{
	cpu_set_t one_cpu;
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	if (sched_setaffinity(0, sizeof(one_cpu), &one_cpu) || getchar() == EOF)
		return 1;
	for (int i = 0; i < 20000; i++)
		munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		       4096);
	return execv(arguments[0], arguments);
}

/* moves LIBRARY: runs a self-contained function of it after moving its page. */
static OWN_FRAME int moves(char **arguments)
{
	char *spin = dlsym(dlopen(arguments[0], RTLD_NOW), "spin");
	size_t page_size = getpagesize(), within = (size_t)spin % page_size;
	char *room = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mremap(spin - within, page_size, page_size, MREMAP_MAYMOVE | MREMAP_FIXED, room) !=
	    room)
		return 1;
	while (thread_cpu_seconds() < 2)
		((void (*)(void))(room + within))();
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*play)(char **arguments);
	} scenes[] = {
		{ "timed", timed },	{ "forks", forks },
		{ "plugins", plugins }, { "one_pid", one_pid },
		{ "renames", renames }, { "leaderless", leaderless },
		{ "floods", floods },	{ "moves", moves },
		{ "joins", joins },	{ "twice_mapped", twice_mapped },
	};
	for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0)
			exit(scenes[i].play(argv + 2));
	return 2;
}
