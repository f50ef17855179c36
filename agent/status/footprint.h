/* What the agent itself uses. */
#pragma once
#include <stdint.h>

struct footprint {
	double cpu_seconds, child_cpu_seconds;
	uint64_t resident_bytes, peak_resident_bytes, bpf_map_bytes, open_fds;
};

struct footprint footprint_measure(void);
