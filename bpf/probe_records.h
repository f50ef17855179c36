/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the triggers for locks, system calls, perf events and the heap share with the agent. */
#pragma once
#include "bpf/records.h"

/* For thinning: the size of any event, to which one that takes time adds its nanoseconds. */
#define EVENT_SIZE 16384ULL

/* The tag of a lock's or a holder's count. */
enum lock_kind {
	LOCK_FUTEX,	    /* The value that was waited on is one that locks use. */
	LOCK_UNKNOWN_FUTEX, /* It counts only if its stack names a lock. */
	LOCK_KERNEL_MUTEX,
	LOCK_KERNEL_READ,
	LOCK_KERNEL_WRITE,
	LOCK_KERNEL_OTHER,
};

/* In the tag of a system call's count, beside its number. */
#define SYSCALL_32_BIT (1ULL << 32)

/* A process that may want its heap watched has run or mapped more code; or it no longer does. */
struct heap_notice {
	struct record_header header;
	struct count_key key; /* Only the pid, unless it is wanted. */
	__u64 time_ns;
	__u64 code_pages; /* Zero if it is not wanted. */
};

struct block_id {
	__u64 owner; /* The kernel's own number for the process. */
	__u64 address;
};

/* A sampled allocation that has not been freed. */
struct live_block {
	__u64 site;	      /* The tag of the count that has its stack. */
	__u64 objects, bytes; /* That it stands for. */
	__u64 time_ns;
	__u32 pid, exec_count;
	__u32 round, unused;
};
