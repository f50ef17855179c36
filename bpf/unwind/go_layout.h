/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
#include "bpf/unwind/arch.h"

/* Offsets in the runtime's g and m, the same since Go 1.18. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_G_SAVED_PC 64
#define GO_M_G0 0
/* These three were 8 further on before Go 1.25, whose saved context is a word shorter. */
#define GO_G_SAVED_LINK 88
#define GO_M_THREAD_ID 64
#define GO_M_CURRENT_G 184

/* Where an executable usually keeps g, from the thread pointer. */
#define GO_TLS_G (ARCH_ARM64 ? 16 : -8)
