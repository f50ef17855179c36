/* The host's build of bpf/context/read.h, for a thread that is blocked. For worker threads. */
#pragma once
#include "bpf/context/layout.h"
#include "runtime/memory.h"

void still_context_read(struct target_memory *memory, const struct publisher_info *publisher,
			const struct context_thread *thread, struct context *out);
