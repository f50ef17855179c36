/* Executable memory: the files behind it, and where a process mapped them. */
#pragma once
#include "base/hashmap.h"
#include "binary/library.h"

enum code_source {
	SOURCE_FILE,
	SOURCE_VDSO,
	SOURCE_ANONYMOUS, /* A JIT's code, or a page of the kernel's such as [vsyscall]. */
};

/* What the kernel says of a mapping, in a perf record or in /proc. */
struct mapping_facts {
	uint64_t start, end, offset;
	uint64_t device, inode, generation;
	const char *path;
	bool is_shared;
};

/* Shared by all regions that the kernel described alike, which does not yet make them one file. */
struct code_file {
	unsigned references;
	enum code_source source;
	struct hashmap *registry;
	uint64_t key, device, inode;

	/* The last time that it was opened. */
	struct binary *binary;
	uint64_t opened_ns, changed_ns; /* The second is wall time. */
	uint32_t mount_ns;
	pid_t root_task;
	uint64_t opening_ns; /* When the look that is under way began; else zero. */
	bool warned;

	char path[];
};

enum binding {
	REGION_UNBOUND,
	REGION_BOUND,
	REGION_UNAVAILABLE,
};

struct region {
	unsigned references;
	enum binding binding;
	uint64_t start, end, offset;
	uint64_t since_ns;   /* When it was mapped; 0 if that was before we looked. */
	uint64_t seen_ns;    /* A moment at which it surely was. */
	uint64_t retry_ns;   /* When an unavailable one is worth another look. */
	bool replaced_other; /* Other code was at this address before. */
	bool brought_file;   /* The library did not know its file until this was looked at. */
	struct code_file *file;
	struct binary *binary; /* Once bound; NULL for anonymous memory. */
};

#define CODE_FILE_REGISTRY HASHMAP_OF(uint64_t)

struct region *region_new(struct hashmap *registry, const struct mapping_facts *facts,
			  uint64_t since_ns, uint64_t seen_ns);
/* The part of @region from @start to @end. */
struct region *region_slice(const struct region *region, uint64_t start, uint64_t end);
struct region *region_share(struct region *region);
void region_release(struct region *region);

/* Whether both put the same bytes at the same addresses, as far as is known. */
bool region_same_code(const struct region *a, const struct region *b);

static inline bool region_same_file(const struct region *a, const struct region *b)
{
	return a->file->source == SOURCE_FILE && a->file->device == b->file->device &&
	       a->file->inode == b->file->inode;
}

static inline uint64_t region_file_offset(const struct region *region, uint64_t address)
{
	return address - region->start + region->offset;
}

struct code_file *code_file_share(struct code_file *file);
void code_file_release(struct code_file *file);
