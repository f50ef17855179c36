/* The registers that matter to unwinding on each machine, by their DWARF numbers. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "bpf/unwind/rule.h"

#define NO_REGISTER 0xff

struct registers {
	uint8_t sp, nr_general, slots[NR_SAVED_SLOTS];
	uint32_t others; /* Callee-saved, but with no slot. */
};

static inline const struct registers *registers_of(bool is_arm64)
{
	static const struct registers x86 = {
		X86_RSP, 16, { X86_RIP, X86_RBP, X86_RBX, X86_R14 }, 1U << 12 | 1U << 13 | 1U << 15
	};
	static const struct registers arm64 = {
		ARM64_SP, 32, { ARM64_LR, ARM64_FP, ARM64_X19, ARM64_X28 }, 0xffU << 20
	};
	return is_arm64 ? &arm64 : &x86;
}
