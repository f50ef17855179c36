/* What the files of this folder share. It all belongs to the loop's thread. */
#pragma once
#include "base/hashmap.h"
#include "base/vec.h"
#include "base/workers.h"
#include "binary/cache/foreign.h"
#include "binary/library.h"

struct binary {
	struct library *library;
	unsigned references;
	enum binary_state state;
	struct file_stamp stamp;
	struct file_origin origin; /* It owns the path. */
	struct cache_key id;
	bool may_idle;	 /* What is known of it will still hold when it next runs. */
	bool wants_file; /* To be indexed again. */
	unsigned nr_retries;
	uint64_t retry_ns;	    /* After a failure that may pass; else zero. */
	uint64_t released_at;	    /* On the library's count of releases. */
	struct cached_index *index; /* Once it is ready. */
	struct naming *naming;	    /* Once a name was wanted. */
};

struct library {
	struct loop *loop;
	struct watch on_progress, watchdog;
	enum demangling demangling;
	bool postpones_lines;
	struct cache *cache;
	struct workers *workers;
	VEC(struct errand *) errands;
	struct hashmap binaries; /* struct file_stamp to struct binary */
	struct binary *vdso;
	struct kernel *kernel;
	VEC(struct binary *) wanting; /* Each holds a reference. */
	struct debuginfod *debuginfod;
	uint32_t next_chunk_id, own_mount_ns;
	uint64_t nr_releases;
	uint64_t watched_ns, resumed_ns; /* When the watchdog was set, and last came late. */
	uint64_t fetched_ns;		 /* When names were last fetched. */
	char name[MAX_NAME_LEN + 1];	 /* For a description to point at. */
};

/* Returns the first reference. */
struct binary *binary_new(struct library *library, const struct file_origin *origin);
void binary_free(struct binary *binary);
/* After a failure that is not the file's fault. Each wait is longer than the last. */
void binary_retry_later(struct binary *binary);

/* For reading: notes that the index has pages to let go of. NULL gives an empty index. */
const struct index *index_to_read(struct cached_index *cached);
void index_trim(struct cached_index *cached);
