/* One cpu-clock perf event on each online CPU. It runs the sampler, and its ring carries the
 * kernel's records of mappings and processes. */
#pragma once
#include "base/loop.h"
#include "collect/event_opener.h"
#include "collect/sampler.h"
#include "process/perf_events.h"

struct cpu_events;

/* @on_filling fires when a ring should be read. On failure it has logged the cause and the remedy.
 */
int cpu_events_new(struct loop *loop, const struct sampler *sampler,
		   const struct event_opener *opener, struct watch on_filling,
		   struct cpu_events **ret);
void cpu_events_free(struct cpu_events *events);
DEFINE_DROP(cpu_events)

void cpu_events_stop(struct cpu_events *events);

/* Moves all records into @queue, and tells @table of any period in which some may be missing. */
void cpu_events_read(struct cpu_events *events, struct event_queue *queue,
		     struct process_table *table);

/* Opens events on CPUs that have come online, or have been offline meanwhile. */
void cpu_events_follow_hotplug(struct cpu_events *events, struct process_table *table);

/* Ticks that were due since the last call and never reached the sampler. */
uint64_t cpu_events_take_suppressed(struct cpu_events *events);
unsigned cpu_events_count(const struct cpu_events *events);
