#include "service/privileges.h"

#include <linux/bpf.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "check.h"

/* No call has valid arguments, so the kernel never does more than refuse it. */
static const struct call {
	const char *name;
	long number, first;
	int refused;
} calls[] = {
	{ "loading a program", SYS_bpf, BPF_PROG_LOAD, 1 },
	{ "loading one with stray high bits", SYS_bpf, (1L << 32) | BPF_PROG_LOAD, 1 },
	{ "reading a map", SYS_bpf, BPF_MAP_LOOKUP_ELEM, 0 },
	{ "writing to a process", SYS_process_vm_writev, -1, 1 },
	{ "reading from a process", SYS_process_vm_readv, -1, 0 },
	{ "taking a descriptor", SYS_pidfd_getfd, -1, 1 },
};

static int is_forbidden(const struct call *call)
{
	return syscall(call->number, call->first, 0L, 0L, 0L, 0L, 0L) < 0 && errno == EPERM;
}

static void *seal(void *unused)
{
	privileges_seal();
	return NULL;
}

TEST_EACH(a_seal_from_another_thread, const struct call *call, calls)
{
	if (is_forbidden(call)) {
		print_message("this host forbids the call already\n");
		skip();
	}
	pid_t child = fork();
	if (child == 0) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, seal, NULL) || pthread_join(thread, NULL))
			_exit(2);
		_exit(is_forbidden(call));
	}
	int status = -1;
	waitpid(child, &status, 0);
	assert_int_equal(status, W_EXITCODE(call->refused, 0));
}
