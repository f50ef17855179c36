/*
 * The agent starts one child for each task and sends it one message: a struct indexer_request with
 * descriptors attached. The child writes an index, and answers with INDEXER_SUCCESS or a phrase.
 */
#pragma once
#include <stdint.h>

#include "base/macros.h"

#define INDEXER_SUCCESS "done"

#define INDEXER_MEMORY_LIMIT (512 * MIB)
#define INDEXER_OUTPUT_LIMIT (512 * MIB)
#define INDEXER_SCRATCH_LIMIT (4 * GIB)
#define INDEXER_CPU_SECONDS 60

enum indexer_task {
	TASK_BINARY,	 /* INPUT_FILE is an ELF file. */
	TASK_DEBUG_FILE, /* The same, with no unwind tables. */
	TASK_KERNEL,	 /* INPUT_FILE is /proc/kallsyms. */
	TASK_DEMANGLE,	 /* INPUT_FILE is an index. */
	TASK_LINES,	 /* Of INPUT_RANGES, from any of the files. */
	TASK_ALLOCATOR,	 /* INPUT_FILE is an ELF file. */
	NR_TASKS,
};

enum indexer_input {
	INPUT_FILE,
	INPUT_DEBUG_FILE,
	INPUT_ALT_FILE,
	INPUT_RANGES,  /* struct code_range, ascending and apart. */
	INPUT_MODULES, /* Lines of "START SIZE NAME BUILD_ID", the numbers in hex. */
	INPUT_SCRATCH, /* An empty file, for what is too large to unpack in memory. */
	NR_INPUTS,
};

struct indexer_request {
	uint32_t task;
	uint32_t demangling; /* enum demangling */
	uint32_t is_vdso;
	uint32_t unused;
	uint64_t code_base;
	uint64_t scratch_limit;	   /* The size to which INPUT_SCRATCH may grow. */
	int32_t inputs[NR_INPUTS]; /* -1 for none. They are attached in order, after the output. */
};

static inline struct indexer_request indexer_request_for(enum indexer_task task)
{
	struct indexer_request request = { .task = task };
	for (int i = 0; i < NR_INPUTS; i++)
		request.inputs[i] = -1;
	return request;
}

/* Why something failed: a phrase that can follow "FILE has no names: ". */
struct problem {
	char text[160];
	int err; /* -ENOEXEC if the fault is the input's, so that trying again is of no use. */
};
