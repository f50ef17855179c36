/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where HotSpot keeps what the walker reads, and what the walker's frames mean. */
#pragma once
#include <linux/types.h>

#define HOTSPOT_MAX_HEAPS 4
#define HOTSPOT_MAX_TRANSITIONS 14

/* A part of the code cache. Its map has a byte for each segment: the way back to the block's start.
 */
struct hotspot_heap {
	__u64 start, segment_map;
};

/*
 * Instructions of the interpreter that build a frame or have taken one down. There the frame
 * pointer is the caller's, and the caller's stack pointer is in a register.
 */
struct hotspot_transition {
	__u32 start; /* From the start of the interpreter; the next four count from here. */
	__u16 length;
	__u16 framed_at; /* From this on the return address is in the new frame; zero in an exit. */
	__u8 popped_at;	 /* Before this it is on top of the stack. */
	__u8 sp_saved_at; /* From this on the caller's stack pointer is in the frame; or zero. */
	__u8 return_register, sp_register;
};

/* In bytes. Those of a blob count from the start of its block in the code heap. */
struct hotspot_offsets {
	__u16 block_used, blob, blob_copied;
	__u16 blob_name, blob_size, blob_header_size, blob_code;
	__u16 blob_frame_size, blob_frame_complete;
	__u16 deopt_handler, deopt_handle_handler;
	__u16 compile_id, original_pc, compiled_method;
	__u16 method_const;
	__u16 const_pool, const_size, const_code_size, const_name, const_bytecode;
	__u16 pool_holder, pool_entries;
	__u16 pool_source_file, class_source_file; /* One of them is zero. */
	__u16 class_name;
	__u16 symbol_length, symbol_references, symbol_text;
};

/* Counters that rise before the memory of a compiled method, or of a class, can be used again. */
enum hotspot_epoch {
	HOTSPOT_CODE_EPOCH,
	HOTSPOT_CLASS_EPOCH,
	HOTSPOT_NR_EPOCHS,
};

struct hotspot_layout {
	__u64 interpreter, call_stub;
	__u64 epochs[HOTSPOT_NR_EPOCHS]; /* Their addresses; zero for one that was not found. */
	__u32 interpreter_size;
	__u16 call_stub_size; /* Of the part that has a frame. */
	__u16 nmethod_size;   /* A header of this size marks a compiled method. */
	__u8 segment_shift;
	__u8 has_code_offsets; /* A blob has offsets to its code, not pointers. */
	__u8 unused[6];
	struct hotspot_offsets at;
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS]; /* Ascending, then zeros. */
	struct hotspot_transition transitions[HOTSPOT_MAX_TRANSITIONS];
};

struct hotspot_blob {
	__u64 block, end, code, name;
	__u64 deopt_handler, deopt_handle_handler;
	__u32 frame_size; /* In bytes, with the return address; zero if it has none or varies. */
	__s32 frame_complete; /* From `code`; negative if the blob does not say. */
	__u32 compile_id;
	__u32 is_method;
};

struct hotspot_method {
	__u64 address, bytecode;
	__u32 code_size, fingerprint;
};

struct hotspot_cursor {
	struct hotspot_blob blob;     /* The last one looked up. */
	struct hotspot_method method; /* The last one interpreted. */
	__u64 callee, callee_size;    /* The blob whose caller is being sought. */
	__u64 java_return;	      /* Where the last Java method returns to. */
};

/* The low bits of a frame's `code`. */
enum hotspot_frame {
	HOTSPOT_INTERPRETED, /* A Method, its fingerprint, and the bytecode's index. */
	HOTSPOT_COMPILED,    /* A block, its compile id, and the offset in its code. */
	HOTSPOT_STUB,	     /* A block, the address of its name, and the offset in its code. */
};
#define HOTSPOT_FRAME_MASK 7

/* In place of an index or an offset. */
#define HOTSPOT_NOWHERE 0xffffff

/* Set in a fingerprint that leaves a name out, since its page was not in memory. */
#define HOTSPOT_NAME_UNREAD 1
#define HOTSPOT_CLASS_UNREAD 2

/* A longer table of line numbers is cut. */
#define HOTSPOT_MAX_LINE_TABLE 4096
#define HOTSPOT_MAX_SYMBOL 1024

/* The pieces that go to the agent with a new method. */
enum hotspot_piece {
	HOTSPOT_FIRST_PIECE,
	HOTSPOT_LATER_PIECE,
};
