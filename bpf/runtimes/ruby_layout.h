/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where one process's CRuby keeps what the walker reads, and what the walker makes of it. */
#pragma once
#include <linux/types.h>

/* What differs between minor versions. Zero for what a version lacks. */
struct ruby_offsets {
	__u8 major, minor;
	__u8 frame_size, frame_jit_return, thread_context;
	__u8 string_embedded;  /* Where the text is, if it is not apart. */
	__u8 first_line_shift; /* 1 where that line is a tagged integer. */
	__u8 lines, nr_lines, line_ranks, line_size;
	/* Ruby 3.1 keeps a class's name among its instance variables, in a hash table. */
	__u8 class_extension, class_table, table_bound, table_entries;
	/* So does 3.2, in an array whose order the class's shape gives. */
	__u8 class_values, shape_size, shape_name, shape_count, shape_parent;
	__u32 last_operator;	  /* IDs up to this one are their own serial numbers. */
	__u32 string_length_mask; /* Where an embedded string has its length among its flags. */
	__u32 array_length_mask, singleton_flag;
};

/* The block of thread-local variables that holds the running context. */
struct ruby_locals {
	__s32 offset; /* From the thread pointer; with `vector_entry`, from the module's block. */
	__u16 size;
	__s16 vector; /* Where the thread has its vector of blocks, from the thread pointer; */
	__u32 vector_entry; /* and the module's place in that, in bytes. Zero for a fixed offset. */
	__u32 unused;
};

#define RUBY_MAX_LOCALS 4096

/* How far below the thread pointer a thread's outermost frames, and its innermost, may be. */
#define RUBY_ROOT_SIZE 12288
#define RUBY_MAX_ROOT_DISTANCE (16 << 20)

enum ruby_property {
	RUBY_CLASS_NAME,
	RUBY_CLASS_ATTACHED, /* The one object that a singleton class is for. */
};

struct ruby_layout {
	struct ruby_offsets at;
	/* By enum ruby_property: an offset in a class, or before 3.3 an ID's serial number. */
	__u16 properties[2];
	struct ruby_locals locals;
	__u64 symbols; /* The variable that holds the names of all IDs. */
	__u64 shapes;
	__u64 text, text_size;			 /* All of the interpreter's machine code, */
	__u64 bytecode_loop, bytecode_loop_size; /* and vm_exec_core() within it. */
};

/* What a frame's kind has above FRAME_RUNTIME. */
enum ruby_code_kind {
	RUBY_METHOD,   /* `code` is its method entry. */
	RUBY_C_METHOD, /* The same, with the low bits of its function's address in `extra`. */
	/* A block, a class body, a file: `code` is its iseq, below a hash of its method's entry. */
	RUBY_SCOPE,
	RUBY_DEFINED_METHOD, /* A scope that define_method() has made a method. */
	/* No code: where no pieces are sent, this comes before a scope and has its entry's address.
	 */
	RUBY_ENTRY_OF_SCOPE,
};

#define RUBY_ADDRESS_BITS 48
#define RUBY_ADDRESS_MASK ((1ULL << RUBY_ADDRESS_BITS) - 1)
/* `extra` has the low bits of the next instruction's address in words, or else this. */
#define RUBY_NO_POSITION 0x800000

struct ruby_cursor {
	__u64 frame, outermost; /* Of the context's stack. */
	__u32 nr_steps;
	/* The code at hand: */
	__u32 kind; /* enum ruby_code_kind */
	__u64 entry, iseq;
	__u64 class, function, name, entry_hash; /* From its method entry. */
	__u64 text, text_size;			 /* Of the string at hand. */
	__u64 last_path, path_hash;
};

/* The pieces that go to the agent with new code, in this order. */
enum ruby_piece {
	RUBY_PIECE_ENTRY, /* Only its address counts. */
	RUBY_PIECE_CLASS,
	RUBY_PIECE_SINGLETON, /* The class's name, if the method is one of the class itself. */
	RUBY_PIECE_PATH,
	RUBY_PIECE_BODY,
	RUBY_PIECE_LABEL, /* "block in total" */
	RUBY_PIECE_NAME,  /* "total". It is not sent if one of those above could not be. */
	RUBY_PIECE_LINES,
};

/* The ranks of so many words are stored as they are, and those of the others in blocks. */
#define RUBY_DIRECT_RANKS 54
#define RUBY_RANKS_PER_CELL 9
#define RUBY_RANKS_PER_BLOCK 512

struct ruby_rank_block {
	__u32 rank_before;
	__u64 partial_ranks;
	__u64 bits[RUBY_RANKS_PER_BLOCK / 64];
};
