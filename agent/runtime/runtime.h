/*
 * What a language runtime provides in user space. It also has an inspector in binary/clues and a
 * walker in bpf/runtimes. Its functions run on worker threads, for one process one at a time, and
 * must expect any bytes at all in the memory that they read.
 */
#pragma once
#include "base/buffer.h"
#include "binary/library.h"
#include "bpf/records.h"
#include "runtime/memory.h"

#define NR_LOOP_RANGES 2

/* One runtime in one process. attach() sets it; after that only what `state` points to changes. */
struct attachment {
	struct runtime_info info;
	/* The evaluation loop, for frames that are marked with `ends_call` rather than by anchors.
	 */
	struct address_range loop[NR_LOOP_RANGES];
	struct address_range loop_part; /* A function that gives way with the loop that calls it. */
	uint64_t seed;			/* What walk_seed() gives. */
	void *state;
};

struct attach_request {
	struct target_memory memory;
	struct clues clues;
	uint64_t bias;	       /* From the file's addresses to the process's. */
	uint64_t code_address; /* Of the file's first byte. */
	char problem[160];
};

/* What a walk found in a process that had run on since the sample. */
struct late_frames {
	const struct miss_record *miss; /* Its pages follow it. */
	struct frame *frames;
	size_t nr_frames;
	bool went_astray; /* It ended at something that makes no sense. */
};

struct runtime {
	const char *name; /* In --runtimes, and in its frames' mapping. */
	unsigned traits;  /* enum runtime_trait */
	/* 0, -EAGAIN while the runtime is starting, or what attach_refuse() returns. */
	int (*attach)(struct attach_request *request, struct attachment *out);
	/*
	 * Calls names_append() for each function that @frame stands for, the innermost first. False
	 * if it cannot be sure of them. True with none leaves the frame out.
	 */
	bool (*describe)(const struct attachment *attachment, struct target_memory *memory,
			 struct frame frame, struct buffer *out);
	/* The rest is optional. */
	/* Frames of this kind stand for the native function whose address ends in their `extra`. */
	unsigned wrapper_kind;
	void (*free_state)(void *state);
	/*
	 * Keeps only what is provably the code that the sample ran: it makes the other frames
	 * unknown, or returns false if the walk itself may be wrong.
	 */
	bool (*confirm_late)(const struct attachment *attachment, struct target_memory *memory,
			     const struct late_frames *late);
	/* True for a function of its own that only leads from one of its frames to the next. */
	bool (*is_plumbing)(const char *function);
};

/* By enum runtime_kind, with NULL for RUNTIME_NONE. */
extern const struct runtime *const runtimes[NR_RUNTIMES];
extern const struct runtime python_runtime;
extern const struct runtime hotspot_runtime;
extern const struct runtime v8_runtime;
extern const struct runtime perf_map_runtime;
extern const struct runtime ruby_runtime;

/* The text follows "FILE is ", as in "Python 2.7, and wick reads 3.8 to 3.15". */
PRINTF_LIKE(2) int attach_refuse(struct attach_request *request, const char *format, ...);

/* Zero if there is no such clue. */
uint64_t attach_clue(const struct attach_request *request, const char *clue);
/* The process's address for a clue that is an ELF address; zero if there is no such clue. */
uint64_t attach_address(const struct attach_request *request, const char *clue);
/* The same for a pair of clues. */
struct address_range attach_range(const struct attach_request *request, const char *start,
				  const char *size);

/* The strings should be UTF-8. A line of zero is not known. */
void names_append(struct buffer *out, const char *name, const char *file, uint32_t line,
		  uint32_t start_line);
