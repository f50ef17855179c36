/* One process's perf map, as the state of a vm. Whoever has made the vm busy may use it. */
#pragma once
#include "runtime/perf_map/reader.h"
#include "runtime/perf_map/search.h"
#include "runtime/runtime.h"

struct perf_source {
	struct perf_owner owner;
	struct perf_reader reader;
	uint64_t refreshed_ns;
	uint64_t paid_up_ns; /* When what has been read will have been allowed for. */
	size_t nr_charged;   /* Its share of all processes' entries. */
	bool has_warned;
};

struct perf_source *perf_source_new(uint64_t process_start_ns);

/* Looks for the file and reads what is new. @pid is 0 once the process has gone. */
void perf_source_refresh(struct perf_source *source, pid_t pid);
void perf_source_close(struct perf_source *source);

/* For a frame whose name is to be the one of that version of the reader. */
struct frame perf_source_frame(uint64_t address, uint64_t version);
