/* Gives each profile type something to count, for a minute at most. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#define BLOCK_SIZE (256 << 10)
#define NR_ROUNDS 3000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept;

static OWN_FRAME void leak(void)
{
	kept = malloc(BLOCK_SIZE);
	memset(kept, 1, BLOCK_SIZE / 16);
}

static OWN_FRAME void churn(void)
{
	void *volatile block = malloc(BLOCK_SIZE);
	free(block);
}

static void *take_turns(void *unused)
{
	for (int i = 0; i < NR_ROUNDS; i++) {
		pthread_mutex_lock(&mutex);
		usleep(10000);
		leak();
		churn();
		pthread_mutex_unlock(&mutex);
		burn(0.001);
		usleep(1000);
	}
	return NULL;
}

int main(void)
{
	pthread_t other;
	pthread_create(&other, NULL, take_turns, NULL);
	take_turns(NULL);
	return pthread_join(other, NULL);
}
