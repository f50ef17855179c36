/* The main thread's event loop. Callbacks must not block. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct loop;

/* What to call when a descriptor is ready or a time has come. Its owner keeps it in place. */
struct watch {
	void (*fire)(void *context);
	void *context;
	uint64_t due_ns; /* The loop's own; zero unless a timer is set. */
};

int loop_new(struct loop **ret);
void loop_free(struct loop *loop);
DEFINE_DROP(loop)

/* Fires for as long as @fd is readable. */
int loop_watch(struct loop *loop, int fd, struct watch *watch);
/* Fires only when the other side asks for it, however much there is to read. */
int loop_watch_wakeups(struct loop *loop, int fd, struct watch *watch);
void loop_unwatch(struct loop *loop, int fd);

/* Fires once, at @due_ns on clock_now_ns(). Setting it again moves it. */
void loop_set_timer(struct loop *loop, struct watch *timer, uint64_t due_ns);
void loop_cancel_timer(struct loop *loop, struct watch *timer);

/* Waits for one event or timer, and fires it. */
void loop_run_once(struct loop *loop);
