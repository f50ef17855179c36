#include "base/loop.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "base/vec.h"

struct loop {
	int epoll_fd;
	VEC(struct watch *) timers; /* A handful, so a list serves. */
	bool timer_fired_last;
};

int loop_new(struct loop **ret)
{
	int fd = epoll_create1(EPOLL_CLOEXEC);
	if (fd < 0)
		return -errno;
	*ret = NEW(struct loop);
	(*ret)->epoll_fd = fd;
	return 0;
}

void loop_free(struct loop *loop)
{
	if (!loop)
		return;
	close(loop->epoll_fd);
	vec_free(&loop->timers);
	free(loop);
}

static int add_watch(struct loop *loop, int fd, uint32_t events, struct watch *watch)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };
	return epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

int loop_watch(struct loop *loop, int fd, struct watch *watch)
{
	return add_watch(loop, fd, EPOLLIN, watch);
}

int loop_watch_wakeups(struct loop *loop, int fd, struct watch *watch)
{
	return add_watch(loop, fd, EPOLLIN | EPOLLET, watch);
}

void loop_unwatch(struct loop *loop, int fd)
{
	epoll_ctl(loop->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void loop_set_timer(struct loop *loop, struct watch *timer, uint64_t due_ns)
{
	if (!timer->due_ns)
		vec_push(&loop->timers, timer);
	timer->due_ns = MAX(due_ns, 1);
}

void loop_cancel_timer(struct loop *loop, struct watch *timer)
{
	timer->due_ns = 0;
	VEC_EACH(entry, &loop->timers) {
		if (*entry == timer) {
			*entry = loop->timers.items[--loop->timers.len];
			return;
		}
	}
}

static struct watch *next_timer(const struct loop *loop)
{
	struct watch *next = NULL;
	VEC_EACH(entry, &loop->timers)
		if (!next || (*entry)->due_ns < next->due_ns)
			next = *entry;
	return next;
}

void loop_run_once(struct loop *loop)
{
	struct watch *timer = next_timer(loop);
	bool due = timer && timer->due_ns <= clock_now_ns();

	/* Under load timers and descriptors take turns, so that neither starves the other. */
	if (!due || loop->timer_fired_last) {
		int wait_ms = timer ? clock_ms_until(timer->due_ns) : -1;
		/* One at a time: a callback may free any other watch. */
		struct epoll_event event;
		if (epoll_wait(loop->epoll_fd, &event, 1, wait_ms) == 1) {
			const struct watch *watch = event.data.ptr;
			loop->timer_fired_last = false;
			watch->fire(watch->context);
			return;
		}
	}
	if (timer && timer->due_ns <= clock_now_ns()) {
		loop_cancel_timer(loop, timer);
		loop->timer_fired_last = true;
		timer->fire(timer->context);
	}
}
