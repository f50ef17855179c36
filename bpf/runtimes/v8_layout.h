/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where V8 keeps what the walker reads, and what its frames mean. */
#pragma once
#include <linux/types.h>

/* Offsets in bytes from an object's start. "Shared" is a SharedFunctionInfo. */
struct v8_offsets {
	__u8 function_shared;
	__u8 shared_script, shared_number;
	__u8 bytecode_bytes;
	/* The object that holds machine code. In V8 10 it is the Code, and these two are zero. */
	__u8 stream_code, code_start;
	__u8 stream_bytes;
	__u8 code_size, code_flags, code_data;
	__u8 deopt_number, deopt_shared;
};

struct v8_layout {
	__u64 builtins;	     /* Where the file's built-in code is, */
	__u64 builtins_head; /* and a hash of how it begins. */
	__u32 builtins_size;
	struct v8_offsets at;
	__u16 stream_type;
	__u8 baseline_kind; /* The optimising compilers' kinds follow it. */
	__u8 wasm_marker, regexp_marker;
	__u8 wraps_shared; /* Deoptimisation data leads to its function by way of a wrapper. */
	__u8 unused[2];
};

/* The same in every version. */
#define V8_MAP_TYPE 12
#define V8_SHARED_DATA 8
#define V8_WRAPPED 8
#define V8_SCRIPT_ID 64
#define V8_CODE_KIND_MASK 15
#define V8_REGEXP_KIND 3
#define V8_HEAD_WORDS 4

/* What the frame pointer leads to. */
enum v8_frame_shape {
	V8_FRAME_UNBUILT,
	V8_FRAME_WASM,
	V8_FRAME_REGEXP,
	V8_FRAME_INTERNAL, /* A stub's, a built-in function's or an entry's. */
	V8_FRAME_SCRIPT,
};

struct v8_code {
	__u64 object; /* Tagged. */
	__u64 start;
	__u64 data; /* Deoptimisation data, or baseline code's bytecode. */
	__u32 size, kind;
};

struct v8_cursor {
	__u64 copy; /* Of the built-in code, that this thread runs; or zero. */
	/* Of the frame at hand. Pointers are tagged. */
	__u64 shared, shared_data, bytecode, bytecode_offset;
	__u32 fingerprint, shape;
	struct v8_code code;
};

/*
 * A frame's `code` is an object's address with one of these in its low bits. Its `detail` tells
 * that object from any that takes its place, and `extra` is an offset.
 */
enum v8_tier {
	V8_UNKNOWN,
	V8_FUNCTION,	/* Shared, fingerprint; the place in it is not known. */
	V8_INTERPRETED, /* Shared, fingerprint, offset in the bytecode. */
	V8_BASELINE,	/* Shared, fingerprint, offset in the machine code. */
	V8_OPTIMIZED,	/* Code, the number of its compilation, offset in the machine code. */
	V8_REGEXP,
};
#define V8_TIER_MASK 7ULL
#define V8_MAX_OFFSET 0xffffff

/*
 * Each worker numbers its scripts and compilations anew, and may get the addresses of one that has
 * ended. So a frame names its thread: the low bits above the address, the rest added to `kind`.
 */
#define V8_THREAD_SHIFT 48
#define V8_THREAD_LOW_BITS (64 - V8_THREAD_SHIFT)

/* A pointer to an object has 1 added. */
static inline int v8_is_object(__u64 word)
{
	return (word & 0xffff000000000007ULL) == 1;
}

/* A small integer is in the upper half. */
static inline int v8_is_integer(__u64 word)
{
	return !(__u32)word;
}

/* Scripts are numbered, and so are a script's functions; the collector changes neither. */
static inline __u32 v8_fingerprint(__u64 script_id_word, __u32 function_number)
{
	return (__u32)(script_id_word >> 32) * 0x9e3779b1U + function_number;
}
