/* A shelf is a folder whose files one thread of the agent writes, counts and removes. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* Creates it if need be. A descriptor, or -errno if it is not there or cannot be written. */
int shelf_open(const char *path);

/* Whether someone has removed it since it was opened. */
bool shelf_is_gone(int dir_fd);

/* Visits each name, and removes the drafts that a killed agent left. */
void shelf_scan(int dir_fd, void (*visit)(void *context, const char *name), void *context);

/* The room that a file of @len bytes takes, which also bounds the number of files under a cap. */
static inline uint64_t shelf_room_for(uint64_t len)
{
	return roundup(MAX(len, 1), 4 * KIB);
}

/* The room that a regular file takes; zero for anything else. */
uint64_t shelf_room_of(int dir_fd, const char *name);
