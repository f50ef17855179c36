#include "binary/indexer/spawn.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/resident.h"
#include "base/units.h"
#include "binary/indexer/room.h"
#include "binary/library.h"

#define LAUNCH_STACK_SIZE (32 * KIB)
#define USUAL_CHILD_SIZE (16 * MIB)
/* A child is weighed before it could have used up the room at this speed. */
#define FASTEST_GROWTH_PER_MS (4 * MIB)
#define LONGEST_WEIGHING_MS 100
#define MAX_ATTEMPTS 3

struct child {
	pid_t pid;
	int pidfd, channel;
	int output, scratch;
	struct room_place place;
	enum room_verdict verdict;
};

struct launch {
	const char *program;
	int channel;
	bool shares_descriptors;
	int err; /* The child's, which shares our memory until it execs. */
};

int problem_set(struct problem *problem, int err, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	(void)vsnprintf(problem->text, sizeof(problem->text), format, args);
	va_end(args);
	return problem->err = err;
}

__attribute__((no_sanitize("address"))) static int launch_child(void *argument)
{
	struct launch *launch = argument;
	char *const argv[] = { "wick", INDEXER_COMMAND, NULL }, *const environment[] = { NULL };
	/*
	 * Closing even a copy of a descriptor waits for its filesystem, which may hang. This takes
	 * a table of our own without copying the high numbers, where foreign files are kept.
	 */
	bool failed = launch->shares_descriptors &&
		      syscall(SYS_close_range, launch->channel + 1, ~0U, CLOSE_RANGE_UNSHARE);
	for (int fd = 0; fd < 3 && !failed; fd++)
		failed = dup2(launch->channel, fd) < 0 || fcntl(fd, F_SETFD, 0);
	if (!failed && !setpgid(0, 0))
		execve(launch->program, argv, environment);
	launch->err = -errno;
	return 127;
}

/* Returns a pidfd or -errno. */
static int start_child(const char *program, int channel, pid_t *ret_pid)
{
	struct launch launch = { program, channel, !syscall(SYS_close_range, ~0U, ~0U, 0) };
	CLEANUP(memory_drop) char *stack = must_realloc(NULL, 1, LAUNCH_STACK_SIZE);
	int flags = CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD;
	if (launch.shares_descriptors)
		flags |= CLONE_FILES;
	int pidfd = -1;
	*ret_pid = clone(launch_child, stack + LAUNCH_STACK_SIZE, flags, &launch, &pidfd);
	if (*ret_pid < 0)
		return -errno;
	if (!launch.err)
		return pidfd;
	siginfo_t ending;
	waitid(P_PIDFD, pidfd, &ending, WEXITED);
	close(pidfd);
	return launch.err;
}

static int send_request(int channel, const struct indexer_request *request, int output)
{
	int fds[1 + NR_INPUTS] = { output };
	size_t count = 1;
	for (int i = 0; i < NR_INPUTS; i++)
		if (request->inputs[i] >= 0)
			fds[count++] = request->inputs[i];
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fds))];
	} control = { .space = { 0 } };
	control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	struct iovec body = { (void *)request, sizeof(*request) };
	struct msghdr message = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(count * sizeof(int)),
	};
	return sendmsg(channel, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int explain_signal(int number, struct problem *problem)
{
	if (number == SIGBUS)
		return problem_set(problem, -EIO, "it shrank or failed while it was being read");
	if (number == SIGXCPU)
		return problem_set(problem, -ENOEXEC, "reading it took over %d s of CPU time",
				   INDEXER_CPU_SECONDS);
	return problem_set(problem, number == SIGKILL || number == SIGTERM ? -EINTR : -ENOEXEC,
			   "the indexer ended with signal %d (%s)", number, strsignal(number));
}

/* Only files in memory have seals. */
static uint64_t bytes_in_memory(int fd)
{
	struct stat info;
	return fd >= 0 && fcntl(fd, F_GET_SEALS) >= 0 && !fstat(fd, &info) ? info.st_size : 0;
}

/* False if the child has to be ended. */
static bool watch_child(struct child *child)
{
	struct pollfd exited = { child->pidfd, POLLIN };
	uint64_t deadline_ns = clock_now_ns() + INDEXER_WAIT_SECONDS * SECOND;
	for (;;) {
		int wait_ms = (int)CLAMP(child->place.spare_bytes / FASTEST_GROWTH_PER_MS, 2,
					 LONGEST_WEIGHING_MS);
		if (poll(&exited, 1, wait_ms) == 1)
			return true;
		uint64_t used = resident_bytes(child->pid) + bytes_in_memory(child->output) +
				bytes_in_memory(child->scratch);
		child->verdict = room_note(&child->place, used, resident_bytes(getpid()));
		if (child->verdict != ROOM_FITS || clock_now_ns() >= deadline_ns)
			return false;
	}
}

static int await_child(struct child *child, struct problem *problem)
{
	bool has_ended = watch_child(child);
	if (!has_ended)
		syscall(SYS_pidfd_send_signal, child->pidfd, SIGKILL, NULL, 0);
	siginfo_t ending = { 0 };
	TEMP_FAILURE_RETRY(waitid(P_PIDFD, child->pidfd, &ending, WEXITED));
	if (child->verdict != ROOM_FITS)
		return problem_set(
			problem, -ENOMEM,
			"reading it needs more than --memory-budget leaves (stopped at %s)",
			format_size(child->place.used_bytes).text);
	if (!has_ended)
		return problem_set(problem, -ETIMEDOUT, "reading it took over %d s",
				   INDEXER_WAIT_SECONDS);
	if (ending.si_code == CLD_KILLED || ending.si_code == CLD_DUMPED)
		return explain_signal(ending.si_status, problem);

	char answer[sizeof(problem->text)] = "";
	if (recv(child->channel, answer, sizeof(answer) - 1, MSG_DONTWAIT) <= 0)
		return problem_set(problem, -EPROTO, "the indexer gave no answer");
	if (strcmp(answer, INDEXER_SUCCESS) == 0)
		return 0;
	if (strstr(answer, "out of memory"))
		return problem_set(problem, -ENOEXEC, "reading it needs over %llu MiB of memory",
				   INDEXER_MEMORY_LIMIT / MIB);
	return problem_set(problem, -ENOEXEC, "%s", answer);
}

static int run_child(struct child *child, const char *program,
		     const struct indexer_request *request, struct problem *problem)
{
	int ends[2] = { -1, -1 };
	CLEANUP(fd_drop) int output = memfd_create("wick-index", MFD_CLOEXEC);
	bool failed = output < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
	CLEANUP(fd_drop) int ours = ends[0];
	CLEANUP(fd_drop) int theirs = ends[1];
	int err = failed ? -errno : send_request(ours, request, output);
	CLEANUP(fd_drop) int pidfd = err ? err : start_child(program, theirs, &child->pid);
	if (pidfd < 0)
		return problem_set(problem, -EAGAIN, "cannot start the indexer: %s",
				   strerror(-pidfd));
	child->pidfd = pidfd;
	child->channel = ours;
	child->output = output;
	err = await_child(child, problem);
	return err ? err : fd_move(&output);
}

static bool rewind_inputs(const struct indexer_request *request)
{
	for (int i = 0; i < NR_INPUTS; i++)
		if (request->inputs[i] >= 0 && lseek(request->inputs[i], 0, SEEK_SET))
			return false;
	return request->inputs[INPUT_SCRATCH] < 0 || !ftruncate(request->inputs[INPUT_SCRATCH], 0);
}

int indexer_run(const char *program, const struct indexer_request *request, struct problem *problem)
{
	uint64_t expected_bytes = USUAL_CHILD_SIZE;
	struct problem before = *problem;
	for (int attempt = 1;; attempt++) {
		struct child child = { .scratch = request->inputs[INPUT_SCRATCH],
				       .place = { expected_bytes } };
		room_enter(&child.place, resident_bytes(getpid()));
		int result = run_child(&child, program, request, problem);
		room_leave(&child.place);
		if (child.verdict != ROOM_CROWDED || attempt == MAX_ATTEMPTS ||
		    !rewind_inputs(request))
			return result;
		expected_bytes = 2 * child.place.used_bytes;
		*problem = before;
	}
}
