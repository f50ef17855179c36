/*
 * Opens the sampler's perf events. Where the kernel keeps those to CAP_SYS_ADMIN, a child that does
 * nothing else can hold that capability, so that the agent need not and still gets an event for a
 * CPU that comes online later.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct event_opener;

struct event_request {
	uint32_t type; /* This and the next are as in struct perf_event_attr. */
	uint64_t config;
	uint64_t period;
	uint32_t cpu;
	uint32_t wakeup_bytes; /* Unless zero, it also records mappings and processes. */
	bool is_frequency;     /* `period` is in samples a second. */
};

/* Forks, so no thread may have been started. Returns 0 or -errno. */
int event_opener_start(struct event_opener **ret);
void event_opener_free(struct event_opener *opener);
DEFINE_DROP(event_opener)

/* A disabled event, or -errno. With no @opener this process opens it. */
int event_open(const struct event_opener *opener, const struct event_request *request);
