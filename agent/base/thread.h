#pragma once
#include <pthread.h>

/* Starts a thread that takes no signals. Linux keeps 15 bytes of @name. Returns 0 or -errno. */
int thread_start(const char *name, void *(*run)(void *context), void *context, pthread_t *ret);
