/*
 * stubs SECONDS: spends its time at a PLT stub. Some CPUs never stop at one for an interrupt, so
 * it drops the stub's page before each call and is sampled inside the fault.
 */
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* Two of the largest pages, which keep the loop away from the stubs wherever a linker puts them. */
#define PADDING() __asm__ volatile(".rept 131072\nnop\n.endr")

extern char image_start[] __asm__("__executable_start");
extern char text_end[] __asm__("etext");

static OWN_FRAME void calls_library(double seconds)
{
	size_t page = getpagesize();
	char *here = &&loop;
	char *loop_page = here - (uintptr_t)here % page;
	char *after_loop = loop_page + 2 * page;
	double until = thread_cpu_seconds() + seconds;

	PADDING();
loop:
	madvise(image_start, loop_page - image_start, MADV_DONTNEED);
	madvise(after_loop, text_end - after_loop, MADV_DONTNEED);
	if (thread_cpu_seconds() < until)
		goto loop;
	PADDING();
}

int main(int argc, char **argv)
{
	calls_library(seconds_argument(argc, argv, 1));
	return 0;
}
