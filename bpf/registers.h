/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starts a walk from the registers that the current task had when it last left user space. */
#pragma once
#include "bpf/walkers.h"

/* The start of struct pt_regs, which ptrace() makes an ABI. */
#if ARCH_ARM64
struct user_registers {
	__u64 numbered[32]; /* x0 to x30, then sp. */
	__u64 pc, status;
};
#else
struct user_registers {
	__u64 r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	__u64 system_call, pc, cs, flags, rsp, ss;
};
#endif

#define HAS_TASK_PT_REGS bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs)

/* The verifier must know the type of @task. */
INLINE_FUNCTION const void *user_registers_of(const struct task_struct *task)
{
	if (HAS_TASK_PT_REGS)
		return (const void *)bpf_task_pt_regs((struct task_struct *)task);
	const char *stack = BPF_CORE_READ(task, stack);
	return stack + settings.kernel_stack_size - bpf_core_type_size(struct pt_regs);
}

/* Of the current task. */
INLINE_FUNCTION const void *find_user_registers(const struct task_struct *task)
{
	return user_registers_of(HAS_TASK_PT_REGS ? bpf_get_current_task_btf() : task);
}

INLINE_FUNCTION void take_registers(struct walk_state *state, const struct user_registers *user)
{
#if ARCH_ARM64
	for (int i = 0; i < 32; i++)
		state->registers[i] = user->numbered[i];
	state->is_32_bit = (user->status & 0x10) != 0;
#else
	__u64 *to = state->registers;
	to[0] = user->rax, to[1] = user->rdx, to[2] = user->rcx, to[3] = user->rbx;
	to[4] = user->rsi, to[5] = user->rdi, to[6] = user->rbp, to[7] = user->rsp;
	to[8] = user->r8, to[9] = user->r9, to[10] = user->r10, to[11] = user->r11;
	to[12] = user->r12, to[13] = user->r13, to[14] = user->r14, to[15] = user->r15;
	state->is_32_bit = (user->cs & 0xffff) == 0x23;
#endif
	state->pc = user->pc;
	state->known = ALL_REGISTERS;
	state->spilled = 0;
}

/* Not once exec has put in the registers of the new program. */
INLINE_FUNCTION bool is_in_system_call(const struct pt_regs *saved,
				       const struct user_registers *user)
{
#if ARCH_ARM64
	int number = BPF_CORE_READ(saved, syscallno);
	return number >= 0 && (__u64)number == user->numbered[8];
#else
	return (__s64)user->system_call >= 0 && user->rcx == user->pc;
#endif
}

INLINE_FUNCTION __u64 thread_pointer_of(const struct task_struct *task)
{
#if ARCH_ARM64
	return BPF_CORE_READ(task, thread.uw.tp_value);
#else
	return BPF_CORE_READ(task, thread.fsbase);
#endif
}

#define LONGEST_INSTRUCTION 15

/* The instruction under a uprobe runs from a copy, in a page that has no unwind rules. */
INLINE_FUNCTION __u64 undisplaced(const struct task_struct *task, __u64 pc)
{
	if (!settings.sets_uprobes || !bpf_core_field_exists(task->utask))
		return pc;
	const struct uprobe_task *step = BPF_CORE_READ(task, utask);
	__u64 copy = step ? BPF_CORE_READ(step, xol_vaddr) : 0;
	return copy && pc - copy <= LONGEST_INSTRUCTION ? BPF_CORE_READ(step, vaddr) + (pc - copy)
							: pc;
}

/* @user is a copy of @saved. */
INLINE_FUNCTION void start_walk_state(struct walk_state *state, const struct task_struct *task,
				      const struct pt_regs *saved,
				      const struct user_registers *user)
{
	take_registers(state, user);
	state->pc = undisplaced(task, state->pc);
	/* Inside a system call pc is past the instruction, which may be its function's last. */
	state->interrupted = !is_in_system_call(saved, user);
	state->thread_pointer = thread_pointer_of(task);
	state->goroutine_state = GOROUTINE_NOT_SOUGHT;
	state->by_frame_pointer = false;
	state->next_kind = settings.frame_pointers_only ? FRAME_POINTER : FRAME_NATIVE;
}

/* False for a worker that the kernel runs on a process's behalf: it never was in user space. */
GLOBAL_FUNCTION int begin_user_walk(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return false;
	const struct task_struct *task = current_task();
	struct user_registers *user = (struct user_registers *)slot->block;
	const struct pt_regs *saved = find_user_registers(task);
	bpf_probe_read_kernel(user, sizeof(*user), saved);
	slot->block_address = NO_BLOCK;
	slot->mapping.start = slot->mapping.end = 0;

	start_walk_state(&slot->walk.state, task, saved, user);
	slot->walk.address_mask = settings.address_mask;
	return user->pc != 0;
}
