#include "process/process.h"

#include <errno.h>
#include <signal.h>

struct process *process_new(pid_t pid, uint64_t started_ns)
{
	struct process *process = NEW(struct process);
	*process = (struct process){ .references = 1, .pid = pid, .started_ns = started_ns };
	return process;
}

struct process *process_share(struct process *process)
{
	process->references++;
	return process;
}

void process_release(struct process *process)
{
	while (process && !--process->references) {
		struct process *earlier = process->earlier;
		address_space_drop(&process->space);
		free(process->published.service);
		buffer_drop(&process->published.keys);
		free(process);
		process = earlier;
	}
}

/* A main thread may leave its process running. */
bool process_has_gone(const struct process *process)
{
	return process->ended_ns || (process->exited_ns && kill(process->pid, 0) && errno == ESRCH);
}
