#include "budget/limits.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "profile/periods.h"

#define AUTO_CORES_PER_CPU 0.01
/* Each is some times the true cost, so that a rate or an interval that was asked for is kept. */
#define AUTO_NS_PER_SAMPLE 100e3
#define AUTO_NS_PER_WINDOW 10e6
/* Indexing a full host from an empty cache. */
#define AUTO_BURST (30 * SECOND)

#define BURST_STEPS 6
#define LONGEST_STEP (10 * SECOND)

static uint64_t memory_limit(uint64_t given, const struct budget_host *host)
{
	if (given != BUDGET_AUTO)
		return given == BUDGET_OFF ? 0 : given;
	uint64_t wanted = AUTO_MEMORY + 2 * host->kernel_bytes;
	return roundup(MIN(wanted, host->cgroup_bytes / 4 * 3), MIB);
}

static double cpu_limit(uint64_t given_ppm, const struct budget_host *host)
{
	if (given_ppm != BUDGET_AUTO)
		return given_ppm == BUDGET_OFF ? 0 : (double)given_ppm / 1e6 * host->nr_cpus;
	return AUTO_CORES_PER_CPU * host->nr_cpus +
	       AUTO_NS_PER_SAMPLE * (double)host->planned_rate / SECOND +
	       AUTO_NS_PER_WINDOW / (double)host->interval_ns;
}

struct budget_limits budget_limits_for(const struct budget_options *options,
				       const struct budget_host *host)
{
	struct budget_limits limits = {
		.memory_bytes = memory_limit(options->memory_bytes, host),
		.cores = cpu_limit(options->cpu_ppm, host),
		.step_ns = MIN(host->interval_ns, LONGEST_STEP),
	};
	limits.burst_ns = (uint64_t)(limits.cores * (double)(BURST_STEPS * limits.step_ns));
	if (options->cpu_ppm == BUDGET_AUTO)
		limits.burst_ns += AUTO_BURST;
	while (host->frequency >> limits.max_rate_shift > 1 &&
	       limits.max_rate_shift < MAX_RATE_SHIFT)
		limits.max_rate_shift++;
	return limits;
}

/* A container may have only the lower part of the path mounted, so missing folders are passed. */
static uint64_t lowest_limit(const char *hierarchy, char *path, const char *file)
{
	uint64_t lowest = UINT64_MAX;
	for (char *end = strchr(path, '\0'); end; end = strrchr(path, '/')) {
		*end = '\0';
		CLEANUP(memory_drop) char *name = must_format("%s%s/%s", hierarchy, path, file);
		CLEANUP(buffer_drop) struct buffer text = { 0 };
		uint64_t limit = file_read(name, KIB, &text) ? 0 : strtoull(text.data, NULL, 10);
		lowest = limit ? MIN(lowest, limit) : lowest;
	}
	return lowest;
}

uint64_t cgroup_memory_limit(const char *mount_point, const char *own)
{
	CLEANUP(memory_drop) char *lines = must_strdup(own);
	CLEANUP(memory_drop) char *legacy = must_format("%s/memory", mount_point);
	uint64_t lowest = UINT64_MAX;
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && !*controllers)
			lowest = MIN(lowest, lowest_limit(mount_point, line, "memory.max"));
		else if (line && strcmp(controllers, "memory") == 0)
			lowest = MIN(lowest, lowest_limit(legacy, line, "memory.limit_in_bytes"));
	}
	return lowest;
}
