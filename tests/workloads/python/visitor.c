/* A thread of C's own that calls into Python once, and then uses the memory of its thread state. */
#include <pthread.h>
#include <stdlib.h>

#include "../burn.h"

/* The current frame is among them; the thread's id is not. */
#define REUSED_WORDS 10
#define LARGEST_STATE 1024

void Py_Initialize(void);
void *PyEval_SaveThread(void);
int PyGILState_Ensure(void);
void PyGILState_Release(int state);
void *PyThreadState_Get(void);
int PyRun_SimpleString(const char *source);

static OWN_FRAME void work_after_python(void)
{
	burn(0.3);
}

static void *visit(void *unused)
{
	int lock = PyGILState_Ensure();
	void *state = PyThreadState_Get();
	PyRun_SimpleString("import time\nwhile time.thread_time() < 0.5: pass");
	PyGILState_Release(lock);

	void *volatile *block = NULL;
	for (size_t size = sizeof(void *[REUSED_WORDS]); block != state; size += 8) {
		if (size > LARGEST_STATE)
			exit(1);
		block = malloc(size);
	}
	for (int i = 0; i < REUSED_WORDS; i++)
		block[i] = state;
	work_after_python();
	return NULL;
}

int main(void)
{
	pthread_t thread;
	Py_Initialize();
	PyEval_SaveThread();
	return pthread_create(&thread, NULL, visit, NULL) || pthread_join(thread, NULL);
}
