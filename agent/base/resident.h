#pragma once
#include <stdint.h>
#include <sys/types.h>

/* A process's resident size, or zero once it has ended. It never waits for the process. */
uint64_t resident_bytes(pid_t pid);
