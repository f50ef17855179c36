/* The last few compilations, with their times, which HotSpot keeps for its crash reports. */
#pragma once
#include "base/vec.h"
#include "runtime/memory.h"

struct compile_log {
	uint64_t search_from; /* The variable that leads to it lies soon after this one. */
	bool was_sought;
	uint32_t nr_records;
	uint64_t records;
};

typedef VEC(uint32_t) compile_id_list;

/* True if it shows that all of @ids were in place before the JVM had run for @uptime_ns. */
bool compile_log_predates(struct compile_log *log, struct target_memory *memory,
			  const compile_id_list *ids, uint64_t uptime_ns);
