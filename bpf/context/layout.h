/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a process says which request each thread works for, and what is read from there. */
#pragma once
#include <linux/types.h>

enum tls_kind {
	TLS_NONE,
	TLS_STATIC, /* At a fixed distance from the thread pointer. */
	TLS_GLIBC,  /* In a block that the thread's vector of modules leads to. */
	TLS_MUSL,
};

/* Of OpenTelemetry's variable otel_thread_ctx_v1. */
struct tls_place {
	__s64 offset;
	__u64 module, generation;
	/* The loader's word that all this was learnt from. No event tells of a dlclose(). */
	__u64 witness_address, witness;
	__u64 kind; /* enum tls_kind */
};

struct go_labels_place {
	__s32 g_offset;	     /* From the thread pointer. */
	__u16 labels_offset; /* In a g; zero if the process has no pprof labels. */
	__u16 is_map;	     /* Before Go 1.24; since then they are a slice. */
};

struct publisher_info {
	struct tls_place tls;
	struct go_labels_place go;
};

struct context_thread {
	__u64 thread_pointer;
	__u64 g_register;
	__u64 tid; /* As the thread itself knows it. */
};

/* OpenTelemetry's record, which its attributes follow: a key's index, a length, the text. */
struct thread_context_head {
	__u8 trace_id[16], span_id[8];
	__u8 valid, trace_flags;
	__u16 attributes_size;
};

#define MAX_CONTEXT_SIZE 2048
#define MAX_CONTEXT_TEXT 255

/* OpenTelemetry's record if there is one, then Go's labels: two lengths, the key, the value. */
struct context {
	__u32 record_size, size;
	/* With room for the longest label at any offset, which is all that a verifier can see. */
	__u8 bytes[MAX_CONTEXT_SIZE + 2 * (MAX_CONTEXT_TEXT + 1) + 8];
};

static inline __u64 context_length(const struct context *context)
{
	return __builtin_offsetof(struct context, bytes) + context->size;
}
