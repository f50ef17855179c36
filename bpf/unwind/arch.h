/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the walkers must know of the CPU. */
#pragma once
#include "bpf/unwind/rule.h"

#define REGISTER_BIT(number) (1U << (number))

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define ARCH_ARM64 1
#define REG_SP ARM64_SP
#define REG_FP ARM64_FP
#define REG_BASE ARM64_X19
#define REG_GO_G ARM64_X28
#define ALL_REGISTERS 0xffffffffU
#define OTHER_CALLEE_SAVED 0x0ff00000U /* x20 to x27 */
#define LINK_REGISTER_BIT REGISTER_BIT(ARM64_LR)
#define RED_ZONE 16 /* Go keeps a frame pointer below sp. */

/* Offsets from the stack pointer at a signal trampoline. */
#define SIGNAL_ALTERNATE_STACK 144
#define SIGNAL_REGISTERS 312
#define SIGNAL_PC (SIGNAL_REGISTERS + 32 * 8)

static inline __u32 signal_register_position(__u32 number)
{
	return number;
}

#elif defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define ARCH_ARM64 0
#define REG_SP X86_RSP
#define REG_FP X86_RBP
#define REG_BASE X86_RBX
#define REG_GO_G X86_R14
#define ALL_REGISTERS 0xffffU
#define OTHER_CALLEE_SAVED 0xb000U /* r12, r13, r15 */
#define LINK_REGISTER_BIT 0U
#define RED_ZONE 128

#define SIGNAL_ALTERNATE_STACK 16
#define SIGNAL_REGISTERS 40
#define SIGNAL_PC (SIGNAL_REGISTERS + 16 * 8)

/* struct sigcontext runs r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp: a nibble for each. */
static inline __u32 signal_register_position(__u32 number)
{
	return (0x76543210fa89becdULL >> (number % 16 * 4)) & 0xf;
}

#else
#error "wick runs on x86-64 and arm64"
#endif
