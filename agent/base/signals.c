#include "base/signals.h"

#include "base/alloc.h"
#include "base/macros.h"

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

void signals_make_fatal(sigset_t *ret_blocked)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
	pthread_sigmask(SIG_BLOCK, NULL, ret_blocked);
	sigset_t rest = *ret_blocked;
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		if (!sigismember(ret_blocked, endings[i]))
			continue;
		(void)signal(endings[i], SIG_IGN); /* This discards one that is pending. */
		(void)signal(endings[i], SIG_DFL);
		sigdelset(&rest, endings[i]);
	}
	pthread_sigmask(SIG_SETMASK, &rest, NULL);
}
