/* What the agent itself uses. */
#pragma once
#include <stdint.h>

struct footprint {
	double cpu_seconds, child_cpu_seconds;
	uint64_t resident_bytes, peak_resident_bytes, bpf_map_bytes, open_fds;
};

struct footprint footprint_measure(void);

/* The agent's, and that of its children that have ended. */
uint64_t footprint_cpu_ns(void);

struct kernel_memory {
	uint64_t bytes;		 /* BPF maps and perf rings. */
	uint64_t resident_bytes; /* What they add to the resident size; a BPF ring is mapped twice.
				  */
};

struct kernel_memory footprint_kernel_memory(void);
