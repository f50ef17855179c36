/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The arguments of futex(). */
#pragma once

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
