#pragma once
#include <stdint.h>
#include <sys/types.h>

#define MILLISECOND 1000000ULL
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* The kernel's own monotonic clock, as BPF and perf see it, also inside a time namespace. */
uint64_t clock_now_ns(void);
/* How far the time namespace of a process, or with zero our own, is ahead of that. Reads /proc. */
int64_t clock_offset_ns(pid_t pid);
/* Since 1970. */
uint64_t clock_wall_ns(void);
/* The wall time of a moment read from clock_now_ns(). */
uint64_t clock_to_wall_ns(uint64_t moment_ns);
/* A timeout for poll() and its kin: rounded up, zero for the past, and at most an hour. */
int clock_ms_until(uint64_t moment_ns);
