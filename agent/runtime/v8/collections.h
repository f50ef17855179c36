/*
 * Code, bytecode and what names them are freed or moved only by a full collection. V8 keeps the
 * time of each heap's last one in its GCTracer, to which no constant leads, so it is found by
 * looking.
 */
#pragma once
#include "bpf/records.h"
#include "runtime/v8/heap.h"

#define V8_REMEMBERED_THREADS 16

struct v8_collections {
	int64_t clock_offset_ns;
	uint32_t tracer_offset; /* In an isolate; zero until it is found. */
	struct v8_thread {
		uint32_t tid;
		uint64_t isolate;
	} threads[V8_REMEMBERED_THREADS];
};

/* True if the heap of the thread of @miss has had none since that sample. */
bool v8_collections_predate(struct v8_collections *collections, const struct v8_heap *heap,
			    const struct miss_record *miss);
