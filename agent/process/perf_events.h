/* Turns the records of all CPUs' perf rings into one history, in time order. */
#pragma once
#include "base/buffer.h"
#include "process/table.h"

struct queued_event {
	uint64_t time_ns;
	size_t offset;
};

/* All zeros is an empty one. */
struct event_queue {
	struct buffer bytes;
	VEC(struct queued_event) events;
};

/* The records must end in a time and nothing else: sample_id_all with PERF_SAMPLE_TIME. */
void event_queue_add(struct event_queue *queue, const void *records, size_t len);

/* The time of the last whole record in @records, or 0. */
uint64_t last_event_time(const void *records, size_t len);

/*
 * Applies the events up to @until_ns and keeps the rest. That time must be from before the rings
 * were read: an event from after it could depend on one that another ring did not have yet.
 * Returns how many records the kernel says it lost.
 */
uint64_t event_queue_apply(struct event_queue *queue, uint64_t until_ns,
			   struct process_table *table, struct library *library);

void event_queue_drop(struct event_queue *queue);
