/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The parts of CRuby's structures that are the same in every supported version, under our names.
 * tests/runtimes/ruby_layouts.py checks each against a version's headers before it writes that
 * version's row.
 */
#pragma once
#include <linux/types.h>

/* What a fiber runs on. Its frames grow down from the end of the stack. */
struct ruby_context {
	__u64 stack, stack_words, frame;
	__u64 unread[3];
	__u64 thread;
};

struct ruby_frame {
	__u64 pc, sp, iseq, self, environment;
	__u64 unread;
	__u64 last_words[2]; /* One of them is where a JIT returns to; see ruby_offsets. */
};

/* The three words that end where a frame's `environment` points. */
struct ruby_environment {
	__u64 method; /* A method entry, special variables that hold one, or neither. */
	__u64 outer;  /* With tags in its low bits. */
	__u64 flags;
};

#define RUBY_KIND_MASK 0x7fff0001
#define RUBY_KIND_METHOD 0x11110001
#define RUBY_KIND_BLOCK 0x22220001
#define RUBY_KIND_CLASS 0x33330001
#define RUBY_KIND_TOP 0x44440001
#define RUBY_KIND_C_METHOD 0x55550001
#define RUBY_KIND_C_BLOCK 0x66660001
#define RUBY_KIND_EVAL 0x77770001
#define RUBY_KIND_RESCUE 0x78880001
#define RUBY_KIND_DUMMY 0x79990001
#define RUBY_IS_OUTERMOST_SCOPE 0x02
#define RUBY_ENTERS_LOOP 0x20 /* rb_vm_exec() was called to run this frame. */
#define RUBY_IS_DEFINED_METHOD 0x40

/* In the first word of an object. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_TYPE_CLASS 0x02
#define RUBY_TYPE_MODULE 0x03
#define RUBY_TYPE_STRING 0x05
#define RUBY_TYPE_ARRAY 0x07
#define RUBY_TYPE_INCLUDED 0x1c
#define RUBY_INTERNAL_MASK 0xf01f
#define RUBY_INTERNAL_VARIABLES 0x201a
#define RUBY_INTERNAL_METHOD 0x601a
#define RUBY_INTERNAL_ISEQ 0x701a
#define RUBY_STRING_IS_APART 0x2000
#define RUBY_STRING_LENGTH_SHIFT 14
#define RUBY_ARRAY_IS_EMBEDDED 0x2000
#define RUBY_ARRAY_LENGTH_SHIFT 15

struct ruby_object {
	__u64 flags, class;
};

struct ruby_string {
	__u64 flags, class, len, text;
};

struct ruby_array {
	__u64 flags, class, len, unread, items; /* Embedded items start at `len`. */
};

/* Special variables have their method entry where an entry has its class. */
struct ruby_method {
	__u64 flags, class, definition;
};

#define RUBY_DEFINITION_TYPE_MASK 0x0f
#define RUBY_DEFINED_IN_RUBY 0
#define RUBY_DEFINED_BY_BLOCK 4

struct ruby_definition {
	__u64 type;
	__u64 function; /* In C, or an iseq. */
	__u64 unread[2];
	__u64 name;   /* An ID. */
	__u64 serial; /* Never given out twice. */
};

/* Compiled code: a method, a block, a class body or a file. */
struct ruby_iseq {
	__u64 flags, unread, body;
};

struct ruby_body {
	__u32 type, nr_words;
	__u64 instructions;
	__u64 unread[6];
	__u64 path, base_label, label;
	__u64 places[8]; /* Where it is in its file, and its table of lines; see ruby_offsets. */
};
