#include "process/process.h"

#include <string.h>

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
		free(process);
		process = earlier;
	}
}

void process_rename(struct process *process, const char *name, uint64_t time_ns)
{
	if (*process->name) {
		memcpy(process->earlier_name, process->name, THREAD_NAME_SIZE);
		process->renamed_ns = time_ns;
	}
	(void)snprintf(process->name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, name);
	if (!*process->invoked_as)
		memcpy(process->invoked_as, process->name, THREAD_NAME_SIZE);
}

const char *process_name_at(const struct process *process, uint64_t time_ns)
{
	return time_ns < process->renamed_ns ? process->earlier_name : process->name;
}
