/* Finds where a process's threads keep OpenTelemetry's variable. For worker threads. */
#pragma once
#include "bpf/context/layout.h"
#include "runtime/memory.h"

/*
 * @objects are the addresses of its executable and libraries. -ENOENT if none has the variable,
 * -EAGAIN if one has, but the loader has yet to say where it is.
 */
int tls_place_find(struct target_memory *memory, const uint64_t *objects, size_t count,
		   struct tls_place *ret);
