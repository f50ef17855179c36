#include "base/clock.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/macros.h"

static int64_t namespace_offset_ns;

int64_t clock_offset_ns(pid_t pid)
{
	char path[64] = "/proc/self/timens_offsets", line[128];
	if (pid)
		(void)snprintf(path, sizeof(path), "/proc/%d/timens_offsets", pid);
	CLEANUP(stream_drop) FILE *offsets = fopen(path, "re");
	if (!offsets || !fgets(line, sizeof(line), offsets))
		return 0;
	char *rest = line + strcspn(line, " "); /* "monotonic SECONDS NANOSECONDS" comes first. */
	int64_t seconds = strtoll(rest, &rest, 10);
	return seconds * (int64_t)SECOND + strtoll(rest, NULL, 10);
}

static void read_namespace_offset(void)
{
	namespace_offset_ns = clock_offset_ns(0);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t clock_now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, read_namespace_offset);
	return read_clock(CLOCK_MONOTONIC) - namespace_offset_ns;
}

uint64_t clock_wall_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_to_wall_ns(uint64_t moment_ns)
{
	return clock_wall_ns() - (clock_now_ns() - moment_ns);
}

int clock_ms_until(uint64_t moment_ns)
{
	uint64_t now = clock_now_ns();
	return moment_ns > now ? (int)howmany(MIN(moment_ns - now, HOUR), MILLISECOND) : 0;
}
