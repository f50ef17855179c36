#include "collect/counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

static int open_counter(struct counters *counters, unsigned cpu)
{
	counters->request.cpu = cpu;
	CLEANUP(fd_drop) int fd = event_open(counters->opener, &counters->request);
	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, counters->program_fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return -errno;
	counters->cpus.items[cpu] = (struct counter){ fd_move(&fd) };
	return 0;
}

int counters_open(struct counters *counters, unsigned nr_cpus)
{
	int problem = -ENODEV;
	bool has_one = false;
	for (unsigned cpu = 0; cpu < nr_cpus; cpu++) {
		vec_push(&counters->cpus, { -1 });
		int err = open_counter(counters, cpu);
		/* The CPU is offline, or is of a kind that lacks the event. */
		bool is_absent = err == -ENODEV || err == -ENOENT;
		if (err && !is_absent)
			return err;
		has_one |= !err;
		problem = err == -ENOENT ? err : problem;
	}
	return has_one ? 0 : problem;
}

/* An event stops for good when its CPU goes offline, even if the CPU comes back. */
static bool has_stopped(struct counter *counter)
{
	struct {
		uint64_t count, enabled_ns;
	} reading;
	if (read(counter->fd, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.enabled_ns == counter->enabled_ns)
		return true;
	counter->enabled_ns = reading.enabled_ns;
	return false;
}

void counters_follow_hotplug(struct counters *counters)
{
	for (unsigned cpu = 0; cpu < counters->cpus.len; cpu++) {
		struct counter *counter = &counters->cpus.items[cpu];
		if (counter->fd >= 0 && has_stopped(counter))
			fd_drop(&counter->fd);
		if (counter->fd < 0)
			open_counter(counters, cpu);
	}
}

void counters_close(struct counters *counters)
{
	VEC_EACH(counter, &counters->cpus)
		fd_drop(&counter->fd);
	vec_free(&counters->cpus);
}
