#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "binary/demangle/demangle.h"
#include "binary/indexer/sandbox.h"
#include "binary/indexer/tasks.h"
#include "binary/library.h"

#define CHANNEL STDIN_FILENO

/* Puts our own descriptors in @request, and returns that of the output, or -1. */
static int receive_request(struct indexer_request *request)
{
	int fds[1 + NR_INPUTS];
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fds))];
	} control;
	struct iovec body = { request, sizeof(*request) };
	struct msghdr message = {
		.msg_iov = &body,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	if (recvmsg(CHANNEL, &message, MSG_DONTWAIT) != sizeof(*request) ||
	    !message.msg_controllen || message.msg_flags & MSG_CTRUNC || request->task >= NR_TASKS)
		return -1;
	memset(fds, -1, sizeof(fds));
	memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	for (int i = 0, next = 1; i < NR_INPUTS; i++)
		if (request->inputs[i] >= 0)
			request->inputs[i] = fds[next++];
	return fds[0];
}

const char *task_run(const struct indexer_request *request, int output)
{
	static __typeof__(task_index_elf) *const tasks[NR_TASKS] = {
		[TASK_BINARY] = task_index_elf,	   [TASK_DEBUG_FILE] = task_index_elf,
		[TASK_KERNEL] = task_index_kernel, [TASK_LINES] = task_read_lines,
		[TASK_DEMANGLE] = task_demangle,   [TASK_ALLOCATOR] = task_find_allocator,
	};
	struct index_writer writer;
	index_writer_init(&writer, output);
	const char *problem = tasks[request->task](request, &writer);
	int err = index_writer_finish(&writer);
	if (problem || !err)
		return problem;
	return err == -EFBIG ? "its index would be too large" : strerror(-err);
}

int indexer_main(int argc, char **argv)
{
	prctl(PR_SET_NAME, "wick-indexer");
	syscall(SYS_close_range, 3, ~0U, 0); /* Whatever the agent itself inherited. */
	struct indexer_request request;
	int output = receive_request(&request);
	if (output < 0)
		return log_failure(2, INDEXER_COMMAND " is for wick's own use; see wick --help");
	/* Large arrays then grow without being copied, and go back to the kernel when freed. */
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);

	demangle_start_watchdog();

	sandbox_set_limits(MAX(request.scratch_limit, INDEXER_OUTPUT_LIMIT));
	const char *step = sandbox_enter();
	if (step) {
		dprintf(CHANNEL, "the indexer cannot %s: %s", step, strerror(errno));
		return 1;
	}
	const char *problem = task_run(&request, output);
	dprintf(CHANNEL, "%s", problem ? problem : INDEXER_SUCCESS);
	_exit(problem != NULL);
}
