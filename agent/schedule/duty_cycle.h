/* Which profile types run at which time: 10 s in every 5 minutes, say. */
#pragma once
#include <stdint.h>

#include "bpf/records.h"

struct duty_cycle {
	uint64_t on_ns, every_ns; /* Both zero if none was given. */
};

struct duty_cycles {
	struct duty_cycle of_all, of_type[NR_PROFILE_TYPES];
};

/* All zeros for a type that runs all the time. */
struct duty_cycle duty_cycle_of(const struct duty_cycles *cycles, enum profile_type type);

/* Spreads the cycles of a fleet. It outlasts a restart, so restarts add no time. */
uint64_t duty_offset_for(const char *host_name);

/* Those of @types that rest at @wall_ns, and for how long that holds; UINT64_MAX if for good. */
uint32_t duty_resting(const struct duty_cycles *cycles, uint32_t types, uint64_t offset,
		      uint64_t wall_ns, uint64_t *ret_lasts_ns);
