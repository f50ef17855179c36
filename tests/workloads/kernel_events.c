/* Makes known numbers of system calls, page faults and context switches at known places. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static OWN_FRAME void call_often(long count)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getppid);
}

static OWN_FRAME long sleep_briefly(long count)
{
	long start = now_ns();
	for (long i = 0; i < count; i++)
		usleep(2000);
	return now_ns() - start;
}

static inline __attribute__((always_inline)) void touch(long nr_pages)
{
	long page_size = sysconf(_SC_PAGESIZE);
	char *memory = mmap(NULL, nr_pages * page_size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(memory, nr_pages * page_size, MADV_NOHUGEPAGE);
	for (long page = 0; page < nr_pages; page++)
		((volatile char *)memory)[page * page_size] = 1;
	munmap(memory, nr_pages * page_size);
}

static OWN_FRAME void touch_much(void)
{
	touch(300);
	STAY();
}

static OWN_FRAME void touch_little(void)
{
	touch(100);
	STAY();
}

/*
 * kernel_events calls|faults|time_calls|time_faults COUNT. It prints the time that it slept, or the
 * CPU time of one call or fault, in nanoseconds.
 */
int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long count = strtol(argv[2], NULL, 10), slept_ns = 0;
	int is_timed = strncmp(argv[1], "time_", 5) == 0,
	    faults = strstr(argv[1], "faults") != NULL;
	double start = thread_cpu_seconds();
	for (long i = 0; i < count; i++) {
		if (faults) {
			touch_much();
			touch_little();
		} else {
			call_often(1000);
			slept_ns += sleep_briefly(!is_timed);
		}
	}
	if (is_timed)
		printf("%f\n", (thread_cpu_seconds() - start) * 1e9 / (double)count /
				       (faults ? 400 : 1000));
	else
		printf("%ld\n", slept_ns);
	return 0;
}
