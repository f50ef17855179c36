/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where functions and system calls have their arguments and results. */
#pragma once
#include "bpf/registers.h"

#if ARCH_ARM64
#define SYSCALL_FUTEX 98
#define FIRST_ARGUMENT(user) ((user)->numbered[0])
#define SECOND_ARGUMENT(user) ((user)->numbered[1])
#define THIRD_ARGUMENT(user) ((user)->numbered[2])
#define RESULT(user) ((user)->numbered[0])
#define STACK_POINTER(user) ((user)->numbered[ARM64_SP])
#define IS_32_BIT(user) (((user)->status & 0x10) != 0)
#define SYSCALL_NUMBER(user) (((const struct pt_regs *)(user))->syscallno)
#else
#define SYSCALL_FUTEX 202
#define FIRST_ARGUMENT(user) ((user)->rdi)
#define SECOND_ARGUMENT(user) ((user)->rsi)
#define THIRD_ARGUMENT(user) ((user)->rdx)
#define RESULT(user) ((user)->rax)
#define STACK_POINTER(user) ((user)->rsp)
/* Newer kernels have made `cs` a union, of which only the start may be read. */
#define IS_32_BIT(user) (*(const volatile __u16 *)&(user)->cs == 0x23)
#define SYSCALL_NUMBER(user) ((user)->system_call)
#endif

/* At a function's first instruction, and at the one by which it returns. */
INLINE_FUNCTION __u64 return_address_of(const struct user_registers *user)
{
#if ARCH_ARM64
	return user->numbered[ARM64_LR];
#else
	__u64 address = 0;
	bpf_probe_read_user(&address, sizeof(address), (const void *)user->rsp);
	return address;
#endif
}

/* What the tracepoints sys_enter and sys_exit pass. */
struct syscall_event {
	const struct user_registers *user;
	__s64 number_or_result;
};
