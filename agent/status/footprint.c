#include "status/footprint.h"

#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"

#define MAX_PROC_FILE (64 * KIB)

static double cpu_seconds_of(int who)
{
	struct rusage usage = { 0 };
	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static uint64_t number_after(const struct buffer *text, const char *key)
{
	const char *found = text->data ? strstr(text->data, key) : NULL;
	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static uint64_t map_bytes_of(const char *fd_name)
{
	char path[320];
	(void)snprintf(path, sizeof(path), "/proc/self/fdinfo/%s", fd_name);
	CLEANUP(buffer_drop) struct buffer info = { 0 };
	file_read(path, MAX_PROC_FILE, &info);
	return number_after(&info, "memlock:");
}

static void measure_descriptors(struct footprint *footprint)
{
	CLEANUP(dir_drop) DIR *dir = opendir("/proc/self/fd");
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		char target[32] = "";
		if (readlinkat(dirfd(dir), entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		footprint->open_fds++;
		if (strcmp(target, "anon_inode:bpf-map") == 0)
			footprint->bpf_map_bytes += map_bytes_of(entry->d_name);
	}
}

struct footprint footprint_measure(void)
{
	CLEANUP(buffer_drop) struct buffer status = { 0 };
	file_read("/proc/self/status", MAX_PROC_FILE, &status);
	struct footprint footprint = {
		.cpu_seconds = cpu_seconds_of(RUSAGE_SELF),
		.child_cpu_seconds = cpu_seconds_of(RUSAGE_CHILDREN),
		.resident_bytes = number_after(&status, "\nVmRSS:") * KIB,
		.peak_resident_bytes = number_after(&status, "\nVmHWM:") * KIB,
	};
	measure_descriptors(&footprint);
	return footprint;
}
