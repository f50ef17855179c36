/* OpenTelemetry's process context: a service's name, and the keys of its threads' attributes. */
#pragma once
#include "base/buffer.h"
#include "runtime/memory.h"

struct process_context {
	char *service;	       /* NULL if it has none. */
	struct buffer keys;    /* By index, each ended by a NUL. */
	bool has_other_schema; /* Its threads' records, if any, are not what we know. */
};

/* Whether a mapping of this name may start with the header. */
bool process_context_is_named(const char *path);

/* -EAGAIN if it is being written, -EBADMSG if it is something else. For worker threads. */
int process_context_read(struct target_memory *memory, uint64_t address,
			 struct process_context *out);
int process_context_parse(const void *payload, size_t len, struct process_context *out);
void process_context_drop(struct process_context *context);
