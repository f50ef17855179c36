#include "runtime/perf_map/source.h"

#include "base/clock.h"
#include "base/log.h"

#define MAX_ENTRIES_IN_ALL (1 << 20)
/* A map may have this many however many the others have. */
#define MIN_ENTRIES 2048
/* An address with no entry has the file read again, but no sooner than this. */
#define FRESH_TIME (20 * MILLISECOND)
/* A process can have a large map read again by changing one byte, so reading it has an allowance.
 */
#define NS_PER_BYTE (SECOND / MIB)
#define ALLOWANCE_NS (2 * PERF_MAP_MAX_READ * NS_PER_BYTE)

/* A worker may outlive whatever else could hold this. */
static size_t nr_entries_in_all;

struct perf_source *perf_source_new(uint64_t process_start_ns)
{
	struct perf_source *source = NEW(struct perf_source);
	source->owner.started_wall_ns = (int64_t)clock_to_wall_ns(process_start_ns);
	source->reader = PERF_READER_NONE;
	return source;
}

/* Returns how many the others have. */
static size_t charge(struct perf_source *source)
{
	size_t count = source->reader.entries.settled.len;
	size_t all = __atomic_add_fetch(&nr_entries_in_all, count - source->nr_charged,
					__ATOMIC_RELAXED);
	source->nr_charged = count;
	return all - count;
}

static bool is_overdrawn(const struct perf_source *source)
{
	return source->paid_up_ns > clock_now_ns() + ALLOWANCE_NS;
}

static void follow(struct perf_source *source)
{
	uint64_t version = source->reader.version;
	perf_reader_follow(&source->reader);
	source->paid_up_ns = MAX(source->paid_up_ns, clock_now_ns()) +
			     (source->reader.version - version) * NS_PER_BYTE;
}

static void warn_once(struct perf_source *source, pid_t pid, int err)
{
	if (source->has_warned || !pid)
		return;
	if (err == -EPERM || err == -EACCES || err == -ENOEXEC)
		log_warning("/tmp/perf-%d.map of process %d is not used: %s", source->owner.own_pid,
			    pid,
			    err == -EPERM    ? "it belongs to neither the process's user nor root"
			    : err == -EACCES ? "wick may not read it"
					     : "it is not a regular file");
	else if (source->reader.has_left_out)
		log_warning(
			"/tmp/perf-%d.map of process %d is too large, so its older entries are not used",
			source->owner.own_pid, pid);
	else if (is_overdrawn(source))
		log_warning(
			"/tmp/perf-%d.map of process %d changes by over 1 MiB a second, so it is read less often",
			source->owner.own_pid, pid);
	else
		return;
	source->has_warned = true;
}

void perf_source_refresh(struct perf_source *source, pid_t pid)
{
	if (is_overdrawn(source))
		return;
	struct perf_reader *reader = &source->reader;
	int fd = pid || reader->fd < 0 ? perf_map_search(&source->owner, pid, reader->fd)
				       : -EALREADY;
	if (fd >= 0)
		perf_reader_open(reader, fd);
	size_t room = MAX_ENTRIES_IN_ALL - MIN(charge(source), MAX_ENTRIES_IN_ALL);
	reader->max_entries = CLAMP(room, MIN_ENTRIES, PERF_MAP_MAX_ENTRIES);
	if (reader->fd >= 0)
		follow(source);
	charge(source);
	warn_once(source, pid, fd);
	source->refreshed_ns = clock_now_ns();
}

void perf_source_close(struct perf_source *source)
{
	perf_reader_drop(&source->reader);
	source->owner.own_pid = 0;
	charge(source);
}

struct frame perf_source_frame(uint64_t address, uint64_t version)
{
	return (struct frame){ address, version, FRAME_RUNTIME, .extra = version >> 32 };
}

/* Only a damaged index can lead here: a map's vm is ready from the start. */
static int attach(struct attach_request *request, struct attachment *out)
{
	return attach_refuse(request, "no runtime");
}

static bool describe(const struct attachment *attachment, struct target_memory *memory,
		     struct frame frame, struct buffer *out)
{
	struct perf_source *source = attachment->state;
	uint64_t version = (uint64_t)frame.extra << 32 | frame.detail;
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	if (!version || !perf_reader_name(&source->reader, frame.code, version, &name)) {
		if (clock_now_ns() - source->refreshed_ns > FRESH_TIME)
			perf_source_refresh(source, memory->pid);
		if (!perf_reader_name(&source->reader, frame.code, version, &name))
			return false;
	}
	names_append(out, name.data, "", 0, 0);
	return true;
}

static void free_state(void *source)
{
	perf_source_close(source);
	free(source);
}

const struct runtime perf_map_runtime = {
	.name = "perf-map",
	.attach = attach,
	.describe = describe,
	.free_state = free_state,
};
