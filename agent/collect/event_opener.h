/*
 * Opens the sampler's perf events. Where the kernel keeps those to CAP_SYS_ADMIN, a child that does
 * nothing else can hold that capability, so that the agent need not and still gets an event for a
 * CPU that comes online later.
 */
#pragma once
#include <stdint.h>

#include "base/cleanup.h"

struct event_opener;

struct event_request {
	uint64_t period_ns;
	uint32_t cpu, wakeup_bytes;
};

/* Forks, so no thread may have been started. Returns 0 or -errno. */
int event_opener_start(struct event_opener **ret);
void event_opener_free(struct event_opener *opener);
DEFINE_DROP(event_opener)

/* A disabled cpu-clock event, or -errno. With no @opener this process opens it. */
int event_open(const struct event_opener *opener, const struct event_request *request);
