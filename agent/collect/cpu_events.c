#include "collect/cpu_events.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "collect/host.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"
/* A ring with less room than this may have refused a record: a path can take 4 KB. */
#define LARGEST_RECORD (5 * KIB)

struct cpu_event {
	int fd;
	struct perf_event_mmap_page *ring;
	uint64_t ticks_at_open, ticks_at_check, suppressed;
};

struct cpu_events {
	struct loop *loop;
	const struct sampler *sampler;
	const struct event_opener *opener;
	struct watch on_filling;
	size_t page_size, ring_size;
	uint64_t checked_ns;
	unsigned nr_cpus, nr_open;
	struct cpu_event cpus[];
};

static void close_event(struct cpu_events *events, struct cpu_event *event)
{
	if (!event->ring)
		return;
	loop_unwatch(events->loop, event->fd);
	munmap(MOVE(event->ring), events->page_size + events->ring_size);
	close(event->fd);
	events->nr_open--;
}

static int open_event(struct cpu_events *events, unsigned cpu)
{
	const struct sampler_layout *layout = sampler_layout(events->sampler);
	/* With no period the event only carries records. */
	bool samples = layout->program_fd >= 0;
	const struct event_request request = { PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK,
					       samples ? layout->settings.period_ns : 0, cpu,
					       events->ring_size / 4 };
	CLEANUP(fd_drop) int fd = event_open(events->opener, &request);
	if (fd < 0)
		return fd;
	if (samples && ioctl(fd, PERF_EVENT_IOC_SET_BPF, layout->program_fd))
		return -errno;
	void *ring = mmap(NULL, events->page_size + events->ring_size, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return -errno;
	uint64_t ticks = sampler_ticks(events->sampler, cpu);
	struct cpu_event *event = &events->cpus[cpu];
	*event = (struct cpu_event){ fd_move(&fd), ring, ticks, ticks };
	events->nr_open++;
	int err = loop_watch(events->loop, event->fd, &events->on_filling);
	if (!err && ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0))
		err = -errno;
	if (err)
		close_event(events, event);
	return err;
}

/* Opens what is missing from a list such as "0-3,6". A CPU that has just gone offline is no error.
 */
static int open_online(struct cpu_events *events)
{
	CLEANUP(buffer_drop) struct buffer list = { 0 };
	int err = file_read(ONLINE_CPUS, 64 * KIB, &list);
	for (char *rest = list.data, *range; !err && (range = strsep(&rest, ","));) {
		unsigned long first = strtoul(range, &range, 10);
		unsigned long last = *range == '-' ? strtoul(range + 1, NULL, 10) : first;
		for (unsigned long cpu = first; !err && cpu <= last && cpu < events->nr_cpus;
		     cpu++) {
			err = events->cpus[cpu].ring ? 0 : open_event(events, cpu);
			err = err == -ENODEV ? 0 : err;
		}
	}
	return err;
}

int cpu_events_new(struct loop *loop, const struct sampler *sampler,
		   const struct event_opener *opener, struct watch on_filling,
		   struct cpu_events **ret)
{
	unsigned nr_cpus = sampler_layout(sampler)->nr_cpus;
	CLEANUP(cpu_events_drop)
	struct cpu_events *events =
		must_calloc(1, sizeof(*events) + nr_cpus * sizeof(struct cpu_event));
	*events = (struct cpu_events){
		.loop = loop,
		.sampler = sampler,
		.opener = opener,
		.on_filling = on_filling,
		.page_size = sysconf(_SC_PAGESIZE),
		.ring_size = sampler_layout(sampler)->sizes.event_ring_bytes,
		.checked_ns = clock_now_ns(),
		.nr_cpus = nr_cpus,
	};
	int err = open_online(events);
	if (err || !events->nr_open)
		return host_explain_event_failure(err ? err : -ENODEV);
	*ret = MOVE(events);
	return 0;
}

void cpu_events_free(struct cpu_events *events)
{
	if (!events)
		return;
	for (unsigned cpu = 0; cpu < events->nr_cpus; cpu++)
		close_event(events, &events->cpus[cpu]);
	free(events);
}

void cpu_events_stop(struct cpu_events *events)
{
	for (unsigned cpu = 0; cpu < events->nr_cpus; cpu++)
		if (events->cpus[cpu].ring)
			ioctl(events->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void read_ring(struct cpu_events *events, struct perf_event_mmap_page *ring,
		      struct event_queue *queue, struct process_table *table)
{
	uint64_t tail = ring->data_tail, head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	if (head == tail)
		return;
	const char *data = (const char *)ring + events->page_size;
	size_t start = tail % events->ring_size, len = head - tail;
	size_t before_wrap = MIN(len, events->ring_size - start);
	CLEANUP(buffer_drop) struct buffer joined = { 0 };
	if (before_wrap < len) {
		buffer_append(&joined, data + start, before_wrap);
		buffer_append(&joined, data, len - before_wrap);
	}
	const char *records = joined.len ? joined.data : data + start;
	event_queue_add(queue, records, len);
	size_t safe_len = events->ring_size - LARGEST_RECORD;
	uint64_t safe_until_ns = last_event_time(records, MIN(len, safe_len));
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_SEQ_CST);

	/* The kernel's own word of a loss comes only with the next record, which may be long after.
	 */
	if (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) - tail > safe_len)
		process_table_doubt(table, safe_until_ns, clock_now_ns());
}

void cpu_events_read(struct cpu_events *events, struct event_queue *queue,
		     struct process_table *table)
{
	for (unsigned cpu = 0; cpu < events->nr_cpus; cpu++)
		if (events->cpus[cpu].ring)
			read_ring(events, events->cpus[cpu].ring, queue, table);
}

static uint64_t read_clock_ns(const struct cpu_event *event)
{
	uint64_t count = 0;
	return read(event->fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

/* An event stops for good when its CPU goes offline, even if the CPU comes back. */
static bool has_stopped(const struct cpu_events *events, struct cpu_event *event, unsigned cpu)
{
	uint64_t ticks = sampler_ticks(events->sampler, cpu);
	bool has_ticked = ticks != event->ticks_at_check;
	event->ticks_at_check = ticks;
	if (has_ticked)
		return false;
	uint64_t before_ns = read_clock_ns(event);
	return read_clock_ns(event) == before_ns;
}

void cpu_events_follow_hotplug(struct cpu_events *events, struct process_table *table)
{
	for (unsigned cpu = 0; cpu < events->nr_cpus; cpu++)
		if (events->cpus[cpu].ring && has_stopped(events, &events->cpus[cpu], cpu))
			close_event(events, &events->cpus[cpu]);
	unsigned nr_before = events->nr_open;
	int err = nr_before < events->nr_cpus ? open_online(events) : 0;
	if (err)
		log_warning("cannot sample a CPU that came online: %s", strerror(-err));
	uint64_t now = clock_now_ns();
	if (events->nr_open > nr_before) {
		log_info("a CPU came online; sampling %u CPUs", events->nr_open);
		process_table_doubt(table, events->checked_ns, now);
	}
	events->checked_ns = now;
}

uint64_t cpu_events_take_suppressed(struct cpu_events *events)
{
	uint64_t period_ns = sampler_layout(events->sampler)->settings.period_ns, total = 0;
	if (sampler_layout(events->sampler)->program_fd < 0)
		return 0;
	for (unsigned cpu = 0; cpu < events->nr_cpus; cpu++) {
		struct cpu_event *event = &events->cpus[cpu];
		/* Less one, for a tick that is due this instant. */
		uint64_t due = event->ring ? MAX(read_clock_ns(event) / period_ns, 1) - 1 : 0;
		uint64_t known = sampler_ticks(events->sampler, cpu) - event->ticks_at_open +
				 event->suppressed;
		if (due > known) {
			event->suppressed += due - known;
			total += due - known;
		}
	}
	return total;
}

unsigned cpu_events_count(const struct cpu_events *events)
{
	return events->nr_open;
}
