/* Contends for a lock beside threads that only idle, and prints how long its waiters waited. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#define NR_WAITERS 2

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t turns[NR_WAITERS], done, idle_semaphore;
static int uses_rwlock, nr_rounds, hold_us;
static _Atomic long waited_ns;
static _Atomic int is_over;

static long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static OWN_FRAME void wait_for_lock(void)
{
	long start = now_ns();
	uses_rwlock ? pthread_rwlock_rdlock(&rwlock) : pthread_mutex_lock(&mutex);
	waited_ns += now_ns() - start;
	uses_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex);
	STAY();
}

static void *run_waiter(void *turn)
{
	for (int round = 0; round < nr_rounds; round++) {
		sem_wait(turn);
		wait_for_lock();
		sem_post(&done);
	}
	return NULL;
}

static OWN_FRAME void hold_lock(void)
{
	uses_rwlock ? pthread_rwlock_wrlock(&rwlock) : pthread_mutex_lock(&mutex);
	for (int i = 0; i < NR_WAITERS; i++)
		sem_post(&turns[i]);
	usleep(hold_us);
	uses_rwlock ? pthread_rwlock_unlock(&rwlock) : pthread_mutex_unlock(&mutex);
	STAY();
}

static OWN_FRAME void *idle_on_condition(void *unused)
{
	pthread_mutex_lock(&idle_mutex);
	while (!is_over)
		pthread_cond_wait(&never, &idle_mutex);
	pthread_mutex_unlock(&idle_mutex);
	return NULL;
}

static OWN_FRAME void *idle_on_semaphore(void *unused)
{
	sem_wait(&idle_semaphore);
	return NULL;
}

static OWN_FRAME void *idle_on_barrier(void *unused)
{
	for (int round = 0; round < nr_rounds; round++)
		pthread_barrier_wait(&barrier);
	return NULL;
}

static OWN_FRAME void *idle_in_join(void *thread)
{
	pthread_join(*(pthread_t *)thread, NULL);
	STAY();
	return NULL;
}

static void contend(void)
{
	pthread_t threads[NR_WAITERS + 3], joined;
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&done, 0, 0);
	sem_init(&idle_semaphore, 0, 0);
	for (int i = 0; i < NR_WAITERS; i++) {
		sem_init(&turns[i], 0, 0);
		pthread_create(&threads[i], NULL, run_waiter, &turns[i]);
	}
	pthread_create(&threads[NR_WAITERS], NULL, idle_on_condition, NULL);
	pthread_create(&joined, NULL, idle_on_semaphore, NULL);
	pthread_create(&threads[NR_WAITERS + 1], NULL, idle_in_join, &joined);
	pthread_create(&threads[NR_WAITERS + 2], NULL, idle_on_barrier, NULL);
	for (int round = 0; round < nr_rounds; round++) {
		hold_lock();
		for (int i = 0; i < NR_WAITERS; i++)
			sem_wait(&done);
		pthread_barrier_wait(&barrier);
		pthread_cond_signal(&never);
	}
	pthread_mutex_lock(&idle_mutex);
	is_over = 1;
	pthread_mutex_unlock(&idle_mutex);
	pthread_cond_signal(&never);
	sem_post(&idle_semaphore);
	for (int i = 0; i < NR_WAITERS + 3; i++)
		pthread_join(threads[i], NULL);
}

/* Populating holds the address space's lock to read, and mapping takes it to write. */
static OWN_FRAME void *map_and_unmap(void *unused)
{
	const size_t size = 8 << 20;
	for (int round = 0; round < nr_rounds; round++)
		munmap(mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       size);
	return NULL;
}

static void contend_in_kernel(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, map_and_unmap, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

/* locks mutex|inherit|robust|rwlock|kernel ROUNDS MICROSECONDS */
int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	nr_rounds = (int)strtol(argv[2], NULL, 10);
	hold_us = (int)strtol(argv[3], NULL, 10);
	uses_rwlock = strcmp(argv[1], "rwlock") == 0;
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	if (strcmp(argv[1], "inherit") == 0)
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (strcmp(argv[1], "robust") == 0)
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &attributes);
	if (strcmp(argv[1], "kernel") == 0)
		contend_in_kernel();
	else
		contend();
	printf("%ld\n", waited_ns);
	return 0;
}
