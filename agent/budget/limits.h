/* From the flags and the host to the limits that hold. */
#pragma once
#include "budget/policy.h"

#define BUDGET_AUTO 0
#define BUDGET_OFF UINT64_MAX
#define AUTO_MEMORY (256 * MIB) /* Before the kernel's tables. */

struct budget_options {
	uint64_t memory_bytes;
	uint64_t cpu_ppm; /* Millionths of all the machine's CPUs. */
};

struct budget_host {
	unsigned nr_cpus;
	uint64_t kernel_bytes; /* Of the maps and rings. */
	uint64_t cgroup_bytes; /* The limit that we run under; UINT64_MAX for none. */
	uint64_t frequency, interval_ns;
	uint64_t planned_rate; /* Samples a second, of all types on all CPUs. */
};

struct budget_limits budget_limits_for(const struct budget_options *options,
				       const struct budget_host *host);

/* The lowest memory limit of the cgroups in @own, the text of /proc/self/cgroup, and above them. */
uint64_t cgroup_memory_limit(const char *mount_point, const char *own);
