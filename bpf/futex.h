/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The arguments of futex(). */
#pragma once
#include "bpf/maps.h"

enum futex_command {
	FUTEX_WAIT = 0,
	FUTEX_WAKE = 1,
	FUTEX_LOCK_PI = 6,
	FUTEX_UNLOCK_PI = 7,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_WAKE_BITSET = 10,
	FUTEX_LOCK_PI2 = 13,
};
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_PRIVATE 0x80
#define FUTEX_HAS_WAITERS 0x80000000U
/* Bytes above the stack pointer that are still the waiting function's own. */
#define WAITER_FRAME_SIZE 256

/*
 * The mutexes of glibc and Rust wait on 2, glibc's rwlocks on 2 or 3, and robust mutexes and musl's
 * on a word with its top bit set. Other waits may hit upon these values, so names have the last
 * word. @height is the futex's address less the stack pointer.
 */
INLINE_FUNCTION bool futex_looks_like_lock(__u32 operation, __u32 value, __u64 height)
{
	__u32 command = operation & FUTEX_COMMAND_MASK;
	if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)
		return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
	if (value > FUTEX_HAS_WAITERS)
		return value != ~0U;
	/* Joining a thread waits on its id, which is as small as these in a container. */
	if (command == FUTEX_WAIT_BITSET)
		return operation & FUTEX_PRIVATE && (value == 2 || value == 3);
	/* musl's conditions wait on a 2 in their own frame, and their signals have no name. */
	return value == 2 && height >= WAITER_FRAME_SIZE;
}
