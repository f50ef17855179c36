/* One perf event on each online CPU, whose overflows run a BPF program. */
#pragma once
#include "base/vec.h"
#include "collect/event_opener.h"

struct counter {
	int fd;
	uint64_t enabled_ns; /* At the last look. */
};

/* Set the first three fields and zero the rest. */
struct counters {
	const struct event_opener *opener;
	struct event_request request; /* Its CPU is ignored. */
	int program_fd;
	VEC(struct counter) cpus;
};

/* Returns 0 or -errno, and logs nothing. It is enough that one CPU has the event. */
int counters_open(struct counters *counters, unsigned nr_cpus);
/* Opens them on CPUs that have come online, or have been offline meanwhile. */
void counters_follow_hotplug(struct counters *counters);
void counters_close(struct counters *counters);
