/*
 * Learns which programs are routine: run again and again in one cgroup, with nothing that had to be
 * read while they lived. Their young processes neither wake the agent nor get searched for
 * contexts.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "bpf/records.h"

#define ROUTINE_RUNS 4
#define ROUTINE_TIME_NS 5000000000ULL

struct routine {
	uint64_t mark, calm_since_ns, last_start_ns;
	unsigned nr_runs;
};

struct routines {
	volatile struct control *control;
	uint64_t period_ns;
	struct routine programs[NR_ROUTINES];
};

/* For each sample. An eventful one needed its process, so its program must prove itself anew. */
void routines_note(struct routines *routines, const struct count_key *key, uint64_t time_ns,
		   bool is_eventful);
bool routines_cover(const struct routines *routines, const struct count_key *key, uint64_t time_ns);
