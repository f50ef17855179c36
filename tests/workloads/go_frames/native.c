// go:build cgo

#include <pthread.h>

/* After a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("")

void c_outer(void);
void c_calls_back(int depth);
void c_starts_thread(void);
void calledBack(int depth);

/* It borrows the register in which Go keeps its goroutine. */
static __attribute__((noinline)) void c_spin(void)
{
	for (int i = 0; i < 300000; i++)
#ifdef __aarch64__
		__asm__ volatile("mov x28, #1" ::: "x28");
#else
		__asm__ volatile("mov $1, %%r14" ::: "r14");
#endif
}

void c_outer(void)
{
	c_spin();
	STAY();
}

__attribute__((noinline)) void c_calls_back(int depth)
{
	calledBack(depth);
	STAY();
}

static void *c_thread(void *unused)
{
	for (int i = 0; i < 20; i++)
		c_calls_back(0);
	return unused;
}

void c_starts_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, c_thread, NULL);
	pthread_join(thread, NULL);
}
