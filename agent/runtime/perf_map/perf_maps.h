/*
 * Names code that has no file from /tmp/perf-PID.map. No walker takes part, so a process may have a
 * perf map beside its runtime. For the loop's thread.
 */
#pragma once
#include "runtime/vm.h"

struct perf_maps;

/* The vms take their serials from *@last_serial. */
struct perf_maps *perf_maps_new(struct vm_services *services, uint32_t *last_serial);
/* After the workers. */
void perf_maps_free(struct perf_maps *maps);

/* The vm (borrowed) and the frame that name @address as it was at @when_ns; or NULL. */
struct vm *perf_maps_frame(struct perf_maps *maps, struct process *process, uint64_t address,
			   uint64_t when_ns, struct frame *ret);

/* Starts the reading that is due, and lets go of what has ended. */
void perf_maps_sync(struct perf_maps *maps);
