/* Perf events by the names that `perf list` gives them. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define EVENT_DEVICES "/sys/bus/event_source/devices"
#define DEFAULT_EVENT "cycles"

/* As in struct perf_event_attr. */
struct event_code {
	uint64_t config;
	uint32_t type;
};

/*
 * Takes a generic name, a raw one such as "r01c2", or one of a unit under @devices, such as
 * "cpu/mem-loads/" or "cpu/event=0x3c,umask=1/". Returns 0, or -EINVAL and says why in @problem.
 */
int event_code_parse(const char *name, const char *devices, struct event_code *ret,
		     struct buffer *problem);
