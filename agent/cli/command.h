/* The command that `wick record` runs. It is held before exec until sampling has begun. */
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct command {
	pid_t pid;
	int gate_fd; /* A socket: a byte lets the child go on, and an errno comes back if exec
			fails. */
	const char *name;
};

#define COMMAND_NONE ((struct command){ .gate_fd = -1 })

/* Call before there are threads or blocked signals. 0, or -errno after a message. */
int command_prepare(char **argv, bool stdout_is_taken, struct command *ret);
/* 0, or a shell's exit status for a command that cannot be run, after a message. */
int command_release(struct command *command);
/* Waits a few seconds for it to end, then kills it. Returns its exit status as a shell gives it. */
int command_reap(struct command *command);
/* Also ends a command that was never released. */
void command_drop(struct command *command);
