#include "status/footprint.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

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
	/* Some kernels before 6.4 leave out a ring's pages. */
	bool is_ring = number_after(&info, "map_type:") == BPF_MAP_TYPE_RINGBUF;
	return MAX(number_after(&info, "memlock:"),
		   is_ring ? number_after(&info, "max_entries:") : 0);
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

uint64_t footprint_cpu_ns(void)
{
	return (uint64_t)((cpu_seconds_of(RUSAGE_SELF) + cpu_seconds_of(RUSAGE_CHILDREN)) * 1e9);
}

struct kernel_memory footprint_kernel_memory(void)
{
	struct footprint footprint = { 0 };
	measure_descriptors(&footprint);
	struct kernel_memory memory = { footprint.bpf_map_bytes };
	CLEANUP(stream_drop) FILE *mappings = fopen("/proc/self/smaps", "re");
	bool is_map = false, is_perf_ring = false;
	for (char line[512]; mappings && fgets(line, sizeof(line), mappings);) {
		is_map |= strstr(line, " anon_inode:bpf-map") != NULL;
		is_perf_ring |= strstr(line, " anon_inode:[perf_event]") != NULL;
		if (is_perf_ring && text_starts_with(line, "Size:"))
			memory.bytes += strtoull(line + strlen("Size:"), NULL, 10) * KIB;
		if ((is_map || is_perf_ring) && text_starts_with(line, "Rss:")) {
			memory.resident_bytes += strtoull(line + strlen("Rss:"), NULL, 10) * KIB;
			is_map = is_perf_ring = false;
		}
	}
	return memory;
}
