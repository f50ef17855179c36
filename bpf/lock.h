/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The trigger for locks. A wait is sampled as it ends, when its length is known. Whoever wakes a
 * futex is charged for what all its waiters have waited since the last one who did.
 */
#pragma once
#include "bpf/calling.h"
#include "bpf/futex.h"
#include "bpf/thinning.h"

/* The flags of the tracepoint contention_begin. */
#define CONTENTION_SPIN 1
#define CONTENTION_READ 2
#define CONTENTION_WRITE 4
#define CONTENTION_REAL_TIME 8
#define CONTENTION_MUTEX 32

#define KERNEL_LOCK_SLOT 1
/* In the key of `lock_waits`, beside a thread's id: a futex call may wait for a kernel lock. */
#define IN_KERNEL (1ULL << 32)

struct lock_wait {
	__u64 started_ns, address;
	__u64 debt_opened_ns; /* Tells its futex's entry from a later one. */
	__u64 kind;
};

struct futex_id {
	__u64 owner, address;
};

/*
 * One word, since addition is the only atomic operation that Linux 5.10 has. Its low bits count the
 * waiters. Above them is what they have waited, less the present time for each of them.
 */
struct futex_debt {
	__u64 word;
	__u64 opened_ns, kind;
};
#define WAITER_BITS 16
#define WAITER_MASK ((1ULL << WAITER_BITS) - 1)
#define DEBT_TIME_SHIFT 6

MAP(lock_waits, BPF_MAP_TYPE_HASH, __u64, struct lock_wait, 0);
MAP(futex_debts, BPF_MAP_TYPE_LRU_HASH, struct futex_id, struct futex_debt, 0);

INLINE_FUNCTION __u64 debt_time(__u64 ns)
{
	return ns >> DEBT_TIME_SHIFT << WAITER_BITS;
}

INLINE_FUNCTION struct futex_debt *find_debt(__u64 address)
{
	struct futex_id id = { bpf_get_current_pid_tgid() >> 32, address };
	return bpf_map_lookup_elem(&futex_debts, &id);
}

INLINE_FUNCTION __u64 wait_key(__u64 flags)
{
	return (__u32)bpf_get_current_pid_tgid() | flags;
}

/* Returns how long the thread has waited, or zero. */
GLOBAL_FUNCTION __u64 leave_futex(__u64 now)
{
	__u64 key = wait_key(0);
	const struct lock_wait *wait = bpf_map_lookup_elem(&lock_waits, &key);
	if (!wait)
		return 0;
	struct futex_debt *debt = find_debt(wait->address);
	if (debt && debt->opened_ns == wait->debt_opened_ns) {
		__sync_fetch_and_add(&debt->word, debt_time(now) - 1);
		/* The time from the last wake until now is no later holder's doing. */
		__u64 word = *(volatile __u64 *)&debt->word;
		if (!(word & WAITER_MASK))
			__sync_fetch_and_add(&debt->word, -word);
	}
	__u64 ns = now - wait->started_ns;
	bpf_map_delete_elem(&lock_waits, &key);
	return ns;
}

GLOBAL_FUNCTION int join_futex(__u64 address, __u64 kind)
{
	__u64 key = wait_key(0), now = bpf_ktime_get_ns();
	leave_futex(now); /* In case the end of its last wait was missed. */
	if (!may_be_wanted(slot_for(PROFILE_LOCK), PROFILE_LOCK))
		return 0;
	struct futex_debt *debt = find_debt(address);
	if (!debt) {
		struct futex_id id = { bpf_get_current_pid_tgid() >> 32, address };
		bpf_map_update_elem(&futex_debts, &id, &(struct futex_debt){ .opened_ns = now },
				    BPF_NOEXIST);
		debt = find_debt(address);
	}
	struct lock_wait wait = { now, address, debt ? debt->opened_ns : 0, kind };
	if (bpf_map_update_elem(&lock_waits, &key, &wait, BPF_ANY))
		return count_untracked(PROFILE_LOCK);
	if (debt) {
		debt->kind = kind;
		__sync_fetch_and_add(&debt->word, 1 - debt_time(now));
	}
	return 0;
}

GLOBAL_FUNCTION int begin_holder_sample(walk_slot index, __u64 address)
{
	struct futex_debt *debt = find_debt(address);
	if (!debt)
		return false;
	__u64 word = *(volatile __u64 *)&debt->word, now = bpf_ktime_get_ns();
	__s64 owed = (__s64)((word & ~WAITER_MASK) + (word & WAITER_MASK) * debt_time(now));
	/* Below zero after two threads have paid at once, which the next ones make up for. */
	if (owed <= 0)
		return false;
	__sync_fetch_and_add(&debt->word, -owed);
	return begin_timed_sample(index, PROFILE_HOLDER,
				  (__u64)owed >> WAITER_BITS << DEBT_TIME_SHIFT, now, debt->kind);
}

SEC("tp_btf/sys_enter")
int start_futex(struct syscall_event *event)
{
	const struct user_registers *user = event->user;
	if (event->number_or_result != SYSCALL_FUTEX || IS_32_BIT(user))
		return 0;
	__u64 address = FIRST_ARGUMENT(user);
	__u32 operation = SECOND_ARGUMENT(user), value = THIRD_ARGUMENT(user);
	walk_slot index = slot_for(PROFILE_HOLDER);
	switch (operation & FUTEX_COMMAND_MASK) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		/* Zero is what conditions, semaphores and parked threads wait on, and no lock. */
		if (!value)
			return 0;
		join_futex(address,
			   futex_looks_like_lock(operation, value, address - STACK_POINTER(user))
				   ? LOCK_FUTEX
				   : LOCK_UNKNOWN_FUTEX);
		return 0;
	case FUTEX_LOCK_PI:
	case FUTEX_LOCK_PI2:
		join_futex(address, LOCK_FUTEX);
		return 0;
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
	case FUTEX_UNLOCK_PI:
		if (begin_holder_sample(index, address))
			finish_claimed_sample(index);
		return 0;
	default:
		return 0;
	}
}

GLOBAL_FUNCTION int begin_futex_sample(walk_slot index)
{
	__u64 key = wait_key(0);
	const struct lock_wait *wait = bpf_map_lookup_elem(&lock_waits, &key);
	if (!wait)
		return false;
	__u64 kind = wait->kind, now = bpf_ktime_get_ns();
	return begin_timed_sample(index, PROFILE_LOCK, leave_futex(now), now, kind);
}

SEC("tp_btf/sys_exit")
int sample_futex(struct syscall_event *event)
{
	if (SYSCALL_NUMBER(event->user) != SYSCALL_FUTEX)
		return 0;
	walk_slot index = slot_for(PROFILE_LOCK);
	if (begin_futex_sample(index))
		finish_claimed_sample(index);
	return 0;
}

INLINE_FUNCTION enum lock_kind kind_of_kernel_lock(__u32 flags)
{
	if (flags & CONTENTION_MUTEX)
		return LOCK_KERNEL_MUTEX;
	if (flags & CONTENTION_READ)
		return LOCK_KERNEL_READ;
	return flags & CONTENTION_WRITE ? LOCK_KERNEL_WRITE : LOCK_KERNEL_OTHER;
}

/*
 * Only locks that can sleep. BPF's own maps take spinlocks, so following those could deadlock; and
 * a CPU profile shows them.
 */
SEC("raw_tp/contention_begin")
int start_kernel_lock(struct bpf_raw_tracepoint_args *context)
{
	__u64 address = context->args[0], key = wait_key(0);
	__u32 flags = context->args[1];
	if ((flags & (CONTENTION_SPIN | CONTENTION_MUTEX)) == CONTENTION_SPIN)
		return 0;
	/* A futex with priority inheritance waits on one of these, and has been counted. */
	if (flags & CONTENTION_REAL_TIME && bpf_map_lookup_elem(&lock_waits, &key))
		return 0;
	key |= IN_KERNEL;
	/* A mutex begins again each time that it goes from spinning to sleeping. */
	const struct lock_wait *known = bpf_map_lookup_elem(&lock_waits, &key);
	if ((known && known->address == address && flags & CONTENTION_MUTEX) ||
	    !may_be_wanted(slot_for(PROFILE_LOCK) + KERNEL_LOCK_SLOT, PROFILE_LOCK))
		return 0;
	struct lock_wait wait = { bpf_ktime_get_ns(), address, 0, kind_of_kernel_lock(flags) };
	if (bpf_map_update_elem(&lock_waits, &key, &wait, BPF_ANY))
		count_untracked(PROFILE_LOCK);
	return 0;
}

GLOBAL_FUNCTION int begin_kernel_lock_sample(walk_slot index, __u64 address)
{
	__u64 key = wait_key(IN_KERNEL);
	const struct lock_wait *wait = bpf_map_lookup_elem(&lock_waits, &key);
	if (!wait || wait->address != address)
		return false;
	__u64 now = bpf_ktime_get_ns(), ns = now - wait->started_ns, kind = wait->kind;
	bpf_map_delete_elem(&lock_waits, &key);
	return begin_timed_sample(index, PROFILE_LOCK, ns, now, kind);
}

SEC("raw_tp/contention_end")
int sample_kernel_lock(struct bpf_raw_tracepoint_args *context)
{
	walk_slot index = slot_for(PROFILE_LOCK) + KERNEL_LOCK_SLOT;
	struct slot *slot = slot_at(index);
	if (!slot || !begin_kernel_lock_sample(index, context->args[0]))
		return 0;
	slot->key.kernel_stack = take_kernel_stack(context, index, slot);
	finish_claimed_sample(index);
	return 0;
}
