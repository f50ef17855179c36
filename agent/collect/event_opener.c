#include "collect/event_opener.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "base/alloc.h"
#include "base/macros.h"

#define ANSWER_SECONDS 10

struct event_opener {
	pid_t pid;
	int channel;
};

/* One message: 0 and a descriptor, or -errno alone. */
struct answer {
	int err;
	struct iovec body;
	struct msghdr message;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void answer_init(struct answer *answer)
{
	*answer = (struct answer){
		.body = { &answer->err, sizeof(answer->err) },
		.message = { .msg_iov = &answer->body,
			     .msg_iovlen = 1,
			     .msg_control = answer->control,
			     .msg_controllen = sizeof(answer->control) },
	};
}

static int open_here(const struct event_request *request)
{
	bool records = request->wakeup_bytes;
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = request->type,
		.config = request->config,
		.sample_period = request->period,
		.freq = request->is_frequency,
		.disabled = true,
		.read_format = records ? 0 : PERF_FORMAT_TOTAL_TIME_ENABLED,
		.sample_type = records ? PERF_SAMPLE_TIME : 0,
		.sample_id_all = records,
		.use_clockid = records,
		.clockid = CLOCK_MONOTONIC,
		.mmap = records,
		.mmap2 = records,
		.comm = records,
		.comm_exec = records,
		.task = records,
		.ksymbol = records,
		.watermark = records,
		.wakeup_watermark = request->wakeup_bytes,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, request->cpu, -1,
			      PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static void answer_request(int channel, const struct event_request *request)
{
	CLEANUP(fd_drop) int fd = open_here(request);
	struct answer answer;
	answer_init(&answer);
	answer.err = MIN(fd, 0);
	struct cmsghdr *header = CMSG_FIRSTHDR(&answer.message);
	*header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	if (fd < 0)
		answer.message.msg_controllen = 0;
	sendmsg(channel, &answer.message, MSG_NOSIGNAL);
}

/* It ends when the agent does, and on no signal that was meant for the agent. */
static _Noreturn void serve(int channel)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, "wick-events");
	/* This gives its files in /proc to root, so the agent cannot write to its memory. */
	if (prctl(PR_SET_DUMPABLE, 0) || cap_set_proc(cap_from_text("cap_sys_admin=ep")))
		_exit(EXIT_FAILURE);
	for (struct event_request request;
	     recv(channel, &request, sizeof(request), 0) == sizeof(request);)
		answer_request(channel, &request);
	_exit(EXIT_SUCCESS);
}

int event_opener_start(struct event_opener **ret)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	CLEANUP(fd_drop) int ours = ends[0];
	CLEANUP(fd_drop) int theirs = ends[1];
	const struct timeval patience = { ANSWER_SECONDS };
	if (setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)))
		return -errno;
	pid_t pid = fork();
	if (pid < 0)
		return -errno;
	if (pid == 0) {
		fd_drop(&ours);
		serve(theirs);
	}
	*ret = must_calloc(1, sizeof(**ret));
	**ret = (struct event_opener){ pid, fd_move(&ours) };
	return 0;
}

void event_opener_free(struct event_opener *opener)
{
	if (!opener)
		return;
	close(opener->channel);
	kill(opener->pid, SIGKILL);
	waitpid(opener->pid, NULL, 0);
	free(opener);
}

int event_open(const struct event_opener *opener, const struct event_request *request)
{
	if (!opener)
		return open_here(request);
	if (send(opener->channel, request, sizeof(*request), MSG_NOSIGNAL) < 0)
		return -errno;
	struct answer answer;
	answer_init(&answer);
	if (TEMP_FAILURE_RETRY(recvmsg(opener->channel, &answer.message, MSG_CMSG_CLOEXEC)) <= 0) {
		/* A late answer would be taken for the next request's. */
		shutdown(opener->channel, SHUT_RDWR);
		return -EPIPE;
	}
	struct cmsghdr *header = CMSG_FIRSTHDR(&answer.message);
	if (answer.err || !header)
		return answer.err ? answer.err : -EMFILE;
	int fd;
	memcpy(&fd, CMSG_DATA(header), sizeof(fd));
	return fd;
}
