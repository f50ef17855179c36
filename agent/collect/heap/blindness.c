#include "collect/heap/blindness.h"

#include "base/file.h"
#include "base/log.h"
#include "process/procfs.h"

#define MAX_NOTES 64
#define MAX_LOGGED 1024
/* Below this, stacks and a program's own data could explain it. */
#define SUSPECT_GROWTH (32 * MIB)
#define USE_FAULTS "--profile faults shows where it grows"

void sight_note_scan(struct sight *sight, const struct scan *scan)
{
	/* Before it runs its command, a process is still a copy of wick. */
	if ((scan->has_ended && !scan->has_allocator) || scan->expected.len)
		return;
	sight->was_scanned = true;
	sight->has_allocator = scan->has_allocator;
	sight->blind_spots = scan->blind_spots;
	sight->err = scan->err;
	memcpy(sight->failed_file, scan->failed_file, sizeof(sight->failed_file));
}

void sight_note_memory(struct sight *sight, uint64_t allocated)
{
	sight->allocated = allocated - MIN(allocated, sight->first_allocated);
	char path[48];
	(void)snprintf(path, sizeof(path), "/proc/%d/statm", sight->pid);
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	if (file_read(path, KIB, &text) || !text.len)
		return;
	char *rest = text.data;
	uint64_t size = strtoull(rest, &rest, 10), pages = strtoull(rest, &rest, 10);
	uint64_t resident = (pages - strtoull(rest, NULL, 10)) * sysconf(_SC_PAGESIZE);
	CLEANUP(vec_drop) struct pid_list threads = { 0 };
	if (!size) {
		(void)snprintf(path, sizeof(path), "/proc/%d/task", sight->pid);
		procfs_list(path, &threads);
		/* Twice in a row, which is longer than a whole process takes to end. */
		sight->nr_headless_looks += threads.len > 1;
		return;
	}
	if (!sight->has_baseline) {
		sight->has_baseline = true;
		sight->first_resident = resident;
		sight->first_allocated = allocated;
		sight->allocated = 0;
	}
	sight->growth = resident - MIN(resident, sight->first_resident);
}

static void add_note(struct blindness *blindness, const char *topic, const char *text)
{
	if (intern_count(&blindness->notes) < MAX_NOTES)
		intern_add(&blindness->notes, text, strlen(text));
	uint32_t nr_logged = intern_count(&blindness->logged);
	if (nr_logged < MAX_LOGGED &&
	    intern_add(&blindness->logged, topic, strlen(topic)) == nr_logged)
		log_warning("%s", text);
}

/* The log gets each @reason once for each program, however many processes run it. */
static void note_process(struct blindness *blindness, const struct sight *sight, const char *reason)
{
	CLEANUP(memory_drop) char *topic = must_format("%s %s", sight->name, reason);
	CLEANUP(memory_drop)
	char *text = must_format("heap of %s (%d): %s", sight->name, sight->pid, reason);
	add_note(blindness, topic, text);
}

void blindness_note(struct blindness *blindness, struct sight *sight, bool has_ended)
{
	static const char *const reasons[NR_BLIND_SPOTS] = {
		[BLIND_GO] = "Go's own heap is not seen; " USE_FAULTS,
		[BLIND_JVM] = "the Java heap is not seen, only native memory",
		[BLIND_V8] = "the JavaScript heap is not seen, only native memory",
		[BLIND_PYTHON] =
			"Python's objects of up to 512 bytes are not seen, unless it runs with PYTHONMALLOC=malloc",
		[BLIND_JEMALLOC] = "a jemalloc with no symbols is not seen; " USE_FAULTS,
		[BLIND_TCMALLOC] = "a tcmalloc with no symbols is not seen; " USE_FAULTS,
		[BLIND_MIMALLOC] =
			"a mimalloc that does not export malloc is not seen; " USE_FAULTS,
		[BLIND_STRANGE_CODE] =
			"an allocator is not seen, since its code is not safe to probe; " USE_FAULTS,
		[BLIND_OTHER_MACHINE] = "not seen, since it is a 32-bit program; " USE_FAULTS,
	};
	if (!sight->was_scanned) {
		blindness->nr_too_short += has_ended && !sight->is_counted && !sight->allocated;
		sight->is_counted |= has_ended;
		return;
	}
	for (unsigned spot = 0; spot < NR_BLIND_SPOTS; spot++)
		if (sight->blind_spots >> spot & 1)
			note_process(blindness, sight, reasons[spot]);
	if (sight->err) {
		bool is_refused = sight->err == -EACCES || sight->err == -EPERM;
		CLEANUP(memory_drop)
		char *reason = must_format(
			"cannot probe %s (%s), so it may not be seen%s", sight->failed_file,
			strerror(-sight->err),
			is_refused ? "; give wick CAP_SYS_PTRACE and CAP_SYS_ADMIN" : "");
		note_process(blindness, sight, reason);
	} else if (sight->nr_headless_looks > 1) {
		note_process(
			blindness, sight,
			"its main thread has ended, and the kernel ties probes to that, so it may not be seen");
	} else if (!sight->blind_spots && !sight->has_allocator) {
		note_process(
			blindness, sight,
			"not seen, since none of its files has a malloc by name, as when a static program is stripped; " USE_FAULTS);
	} else if (!sight->blind_spots && sight->growth > SUSPECT_GROWTH &&
		   sight->allocated < sight->growth / 4) {
		note_process(
			blindness, sight,
			"it grew by far more than was seen allocated, so it may have an allocator of its own; " USE_FAULTS);
	}
}

void blindness_tell(struct blindness *blindness, struct profile *profile)
{
	if (blindness->nr_too_short)
		add_note(
			blindness, "short",
			"heap: some processes ended before their probes were set, and are not seen");
	if (blindness->is_full)
		add_note(
			blindness, "full",
			"heap: more processes are targets than can be watched at a time, and the rest are not seen; choose fewer");
	for (uint32_t id = 0; id < intern_count(&blindness->notes); id++)
		profile_add_comment(profile, NOTE_PREFIX "%s",
				    (const char *)intern_bytes(&blindness->notes, id));
	intern_drop(&blindness->notes);
	*blindness = (struct blindness){ .logged = blindness->logged };
}

void blindness_drop(struct blindness *blindness)
{
	intern_drop(&blindness->notes);
	intern_drop(&blindness->logged);
}
