#include "cli/command.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "cli/invoker.h"
#include "process/procfs.h"

#define GRACE_MS 5000
#define SIGNALLED_STATUS 128

static _Noreturn void run_child(char **argv, int gate_fd)
{
	struct invoker invoker;
	int err = invoker_find(&invoker) ? invoker_become(&invoker) : 0;
	char go;
	if (read(gate_fd, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (!err) {
		execvp(argv[0], argv);
		err = -errno;
	}
	send(gate_fd, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

int command_prepare(char **argv, bool stdout_is_taken, struct command *ret)
{
	int gate[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return log_failure(-errno, "cannot start %s: %m", argv[0]);
	CLEANUP(fd_drop) int ours = gate[0];
	CLEANUP(fd_drop) int theirs = gate[1];
	pid_t pid = fork();
	if (pid < 0)
		return log_failure(-errno, "cannot start %s: %m", argv[0]);
	if (pid == 0) {
		fd_drop(&ours);
		if (stdout_is_taken)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		run_child(argv, theirs);
	}
	*ret = (struct command){ pid, fd_move(&ours), argv[0] };
	return 0;
}

int command_release(struct command *command)
{
	CLEANUP(fd_drop) int gate = fd_move(&command->gate_fd);
	int err = 0;
	if (send(gate, "", 1, MSG_NOSIGNAL) != 1 || read(gate, &err, sizeof(err)) <= 0)
		return 0;
	if (err == -ENOENT)
		return log_failure(
			EXIT_NOT_FOUND,
			"cannot run %s: it was not found; give its path (sudo has a PATH of its own)",
			command->name);
	return log_failure(EXIT_CANNOT_RUN, "cannot run %s: %s", command->name, strerror(-err));
}

int command_reap(struct command *command)
{
	CLEANUP(fd_drop) int fd = process_exit_fd(command->pid);
	if (poll(&(struct pollfd){ fd, POLLIN }, 1, GRACE_MS) == 0) {
		log_warning("%s did not end when asked to; killing it", command->name);
		kill(command->pid, SIGKILL);
	}
	int status = 0;
	waitpid(command->pid, &status, 0);
	command->pid = 0;
	return WIFSIGNALED(status) ? SIGNALLED_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}

void command_drop(struct command *command)
{
	fd_drop(&command->gate_fd);
	if (command->pid)
		command_reap(command);
}
