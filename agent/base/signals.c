#include "base/signals.h"

#include <signal.h>

#include "base/alloc.h"

struct signals {
	struct loop *loop;
	struct watch watch;
	int fd;
	void (*handle)(void *context, const struct signalfd_siginfo *signal);
	void *context;
};

static void receive(void *context)
{
	const struct signals *signals = context;
	struct signalfd_siginfo signal;
	if (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal))
		signals->handle(signals->context, &signal);
}

int signals_new(struct loop *loop, const int *numbers,
		void (*handle)(void *context, const struct signalfd_siginfo *signal), void *context,
		struct signals **ret)
{
	sigset_t set;
	sigemptyset(&set);
	for (; *numbers; numbers++)
		sigaddset(&set, *numbers);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (fd < 0)
		return -errno;
	CLEANUP(signals_drop) struct signals *signals = NEW(struct signals);
	*signals = (struct signals){ loop, { receive, signals }, fd, handle, context };
	int err = loop_watch(loop, fd, &signals->watch);
	if (!err)
		*ret = MOVE(signals);
	return err;
}

void signals_free(struct signals *signals)
{
	if (!signals)
		return;
	loop_unwatch(signals->loop, signals->fd);
	close(signals->fd);
	free(signals);
}
