#include "base/thread.h"

#include <signal.h>
#include <stdio.h>

#include "base/macros.h"

#define STACK_SIZE (512 * KIB)

int thread_start(const char *name, void *(*run)(void *context), void *context, pthread_t *ret)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int err = pthread_create(ret, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (err)
		return -err;
	char short_name[16];
	(void)snprintf(short_name, sizeof(short_name), "%s", name);
	pthread_setname_np(*ret, short_name);
	return 0;
}
