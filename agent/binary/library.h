/*
 * Every binary that samples have needed, and the kernel. Files are hashed, looked up in the cache
 * and indexed in the background; everything here is called on the loop's thread and never blocks.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/intern.h"
#include "base/loop.h"
#include "bpf/unwind/rule.h"

enum demangling {
	DEMANGLE_SHORT, /* No parameters, template arguments, hashes or clone suffixes. */
	DEMANGLE_FULL,
	DEMANGLE_NONE,
};

struct library_options {
	const char *cache_dir; /* NULL, or one that cannot be written: indexes stay in memory. */
	uint64_t cache_bytes;  /* Zero: DEFAULT_CACHE_BYTES. */
	enum demangling demangling;
	const char *debuginfod_urls; /* Separated by spaces. NULL or empty: none. */
	const char *indexer_program; /* NULL: this program. */
};

#define DEFAULT_CACHE_BYTES (512ULL << 20)

/* What a command starts from, before its flags: the user's cache folder and DEBUGINFOD_URLS. */
struct library_options library_default_options(void);

static inline bool library_uses_debuginfod(const struct library_options *options)
{
	return options->debuginfod_urls && *options->debuginfod_urls;
}

/* One version of one file, as fstat() tells it. */
struct file_stamp {
	uint64_t device, inode, size, changed_ns;
};

/* For any thread. */
struct file_stamp file_stamp_of(const struct stat *info);

/* Where a file was found: for messages, and for finding its debug files. */
struct file_origin {
	const char *path; /* As the process sees it. */
	uint32_t mount_ns;
	pid_t task; /* Lately alive in that namespace. */
};

enum binary_state {
	BINARY_PENDING,
	BINARY_READY,
	BINARY_FAILED, /* Said once in the log. It has no tables and no names, for now. */
};

struct library;
struct binary;

/* @on_progress fires whenever a binary stops being pending, and when names have been fetched. */
int library_new(struct loop *loop, const struct library_options *options, struct watch on_progress,
		struct library **ret);
/* Every reference to a binary must be gone. */
void library_free(struct library *library);

/* These return a new reference. The first gives NULL for a file that must be added. */
struct binary *library_find(struct library *library, const struct file_stamp *stamp);
/* Takes @fd, and closes it as soon as it can. NULL if too many files are waiting: try again later.
 */
struct binary *library_add(struct library *library, int fd, const struct file_stamp *stamp,
			   const struct file_origin *origin);
/* The vDSO of 64-bit processes. */
struct binary *library_vdso(struct library *library);
/* The kernel with its modules and BPF programs. Its offsets are addresses. */
struct binary *library_kernel(struct library *library);

/* Kernel code that came or went after start, from perf's records. @name is NULL when it went. */
void library_note_kernel_code(struct library *library, uint64_t start, uint64_t size,
			      const char *name);

/* Call between windows: lets go of mapped pages, and of the oldest binaries that nobody holds. */
void library_trim(struct library *library);
/* The same, with every binary that nobody holds. */
void library_evict(struct library *library);
/* Indexes that have no place on disk. The resident size leaves out most of them. */
uint64_t library_index_memory(const struct library *library);
/* Meanwhile only the lines that the cache has are used. */
void library_postpone_lines(struct library *library, bool postpones);

struct binary *binary_share(struct binary *binary);
void binary_release(struct binary *binary); /* Takes NULL. */
enum binary_state binary_state(const struct binary *binary);
/* True once each time that a failed binary is worth another try: add its file again. */
bool binary_claim_retry(struct binary *binary);
/* Says where the file was seen again, since the task that first led to it may be gone. */
void binary_note_origin(struct binary *binary, const struct file_origin *origin);

/*
 * Unwinding. Every chunk of every ready binary has an id of its own, never 0 and never used again;
 * files with the same content share ids. Chunk @number of the file has id first + @number.
 */
uint32_t binary_first_chunk_id(const struct binary *binary);
uint32_t binary_nr_chunks(const struct binary *binary); /* Enough to cover the whole file. */
/* NULL if the chunk has no rules. Only the cells' place is checked, not what they hold. */
const union chunk_cell *binary_chunk(const struct binary *binary, uint32_t number,
				     size_t *ret_nr_cells);

/* What the inspectors of binary/clues found. A copy, which any thread may read. */
struct clues {
	struct intern names;
	VEC(uint64_t) values;
};

unsigned binary_runtime(const struct binary *binary); /* enum runtime_kind */
bool binary_has_go_labels(const struct binary *binary);
void binary_copy_clues(const struct binary *binary, struct clues *out);
uint64_t clues_get(const struct clues *clues, const char *name, uint64_t fallback);
void clues_drop(struct clues *clues);
/* The offset at which the function that holds @offset starts; @offset if that is not known. */
uint64_t binary_function_start(const struct binary *binary, uint64_t offset);
/* The ELF address of @offset, where a mapping of @size bytes of code starts. */
uint64_t binary_mapped_address(const struct binary *binary, uint64_t offset, uint64_t size);

/*
 * Naming takes two steps, since some names must be read first. Say which offsets are wanted, call
 * library_fetch_names(), and describe them once no names are pending, or when time is up: a
 * description is always the best that is known at that moment.
 */
void binary_want_name(struct binary *binary, uint64_t offset);
void library_fetch_names(struct library *library);
bool binary_names_pending(const struct binary *binary);

#define MAX_INLINE_DEPTH 64

struct source_frame {
	const char *name, *system_name, *file; /* Never NULL; maybe empty, maybe not UTF-8. */
	uint32_t line, start_line;
};

/* Its strings are valid until the next call into the library. */
struct code_description {
	/*
	 * ELF addresses; file offsets if the file could not be read. The kernel's count from the
	 * start of its text or module, so that no profile gives away where it is loaded.
	 */
	uint64_t address;
	uint64_t function_start; /* Equal to `address` if unknown. */
	uint64_t segment_start, segment_limit, segment_offset;
	const char *build_id; /* In hex, or empty. */
	const char *module;   /* For the kernel: a module's name, "bpf", or empty. */
	unsigned nr_frames;   /* Zero if no symbol covers the code. */
	struct source_frame frames[MAX_INLINE_DEPTH]; /* The innermost inlined function first. */
};

void binary_describe(struct binary *binary, uint64_t offset, struct code_description *ret);

/* The indexer child: main() hands over when its first argument is INDEXER_COMMAND. */
#define INDEXER_COMMAND "internal-indexer"
int indexer_main(int argc, char **argv);
