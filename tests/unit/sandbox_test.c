/* What a child that was taken over could still do. Each attempt runs in a process of its own. */
#include "binary/indexer/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "check.h"

static const struct attempt {
	const char *name;
	long call, arguments[5];
} attempts[] = {
	{ "open a file", SYS_openat, { AT_FDCWD, (long)"/", O_RDONLY } },
	{ "make a socket", SYS_socket, { AF_UNIX, SOCK_STREAM } },
	{ "run a program", SYS_execve, { (long)"/nonexistent" } },
	{ "start a process", SYS_clone, { SIGCHLD } },
	{ "send a signal", SYS_kill, { 0, 0 } },
	{ "outlive the agent", SYS_prctl, { 1 /* PR_SET_PDEATHSIG */, 0 } },
	{ "map code", SYS_mmap, { 0, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1 } },
	{ "map uncounted memory",
	  SYS_mmap,
	  { 0, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1 } },
};

TEST_EACH(cannot, const struct attempt *attempt, attempts)
{
	int own_file = file_in_memory(NULL, 0), status;
	pid_t child = fork();
	if (!child) {
		/* Straight to the kernel: the sanitizers' wrappers would not work in here. */
		const long *with = attempt->arguments;
		bool works = !sandbox_enter() && syscall(SYS_write, own_file, "1234", 4) == 4;
		long result =
			syscall(attempt->call, with[0], with[1], with[2], with[3], with[4], 0);
		syscall(SYS_exit_group, works && result < 0 && errno == EPERM ? 0 : 1);
	}
	close(own_file);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
