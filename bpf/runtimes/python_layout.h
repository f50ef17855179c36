/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where CPython keeps what the walker reads, and how a code object is told from its successor. */
#pragma once
#include <linux/types.h>

/* How a frame is tied to the call of the evaluation loop that runs it. */
enum python_frame_style {
	PYTHON_FRAME_PER_CALL, /* Up to 3.10. */
	PYTHON_ENTRY_FLAGS,  /* 3.11: the call's first frame has a flag, and the call a C frame. */
	PYTHON_ENTRY_FRAMES, /* Each call puts a frame of its own on the C stack. */
};

/* Offsets in bytes. Zero for a field that this version lacks. */
struct python_offsets {
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_interpreter, thread_id;
	__u16 thread_frame, thread_cframe, thread_base_frame;
	__u16 cframe_frame, cframe_previous;
	__u16 frame_previous, frame_code, frame_instruction, frame_entry;
	__u16 frame_globals, frame_bytecode_copy;
	__u16 code_name, code_file, code_lines, code_first_line;
	__u16 code_bytecode, code_bytecode_copies;
	__u16 ascii_data, unicode_data, string_length, string_state;
	__u16 bytes_data, object_size, object_type;
};

struct python_layout {
	__u64 runtime; /* The address of _PyRuntime. */
	struct python_offsets at;
	__u8 frame_style;
	__u8 entry_owner; /* From 3.12, frames with this owner or a higher one are the loop's. */
	__u8 instruction_shift; /* From the frame's instruction counter to bytes. */
	__u8 kind_shift;	/* Where a string's state has the width of its characters. */
};

/* A thread has a state in each interpreter that it has entered and not left. */
#define PYTHON_MAX_NESTED 4

/* The walker's place: first in the lists of interpreters and threads, then among the frames. */
struct python_cursor {
	__u64 frame, cframe;
	__u64 last_code, last_file, file_hash;
	__u64 states[PYTHON_MAX_NESTED]; /* The innermost first. */
	__u32 last_fingerprint;
	__u16 nr_tried;
	__u8 nr_states, nr_entered;
};

/* The pieces that go to the agent with a new code object. */
enum python_piece {
	PYTHON_CODE,
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_GLOBALS,
};

/* A fingerprint covers this much of the end of a name, where names differ. */
#define PYTHON_HASHED_BYTES 96
/* Set in a fingerprint that covers no text, since the page that holds it was not in memory. */
#define PYTHON_TEXT_UNREAD 1
/* In place of an instruction's offset. */
#define PYTHON_NOT_STARTED 0xffffff
