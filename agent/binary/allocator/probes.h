/* Where a file's allocator can be watched. The indexer child writes these as SECTION_PROBES. */
#pragma once
#include <stdint.h>

#define MAX_ALLOCATOR_PROBES 256

enum probe_role {
	/* Entries, by what their arguments mean. */
	PROBE_MALLOC,
	PROBE_CALLOC,
	PROBE_REALLOC,
	PROBE_MEMALIGN,
	PROBE_POSIX_MEMALIGN,
	PROBE_FREE,
	PROBE_RETURN,	 /* An instruction by which one of the allocating entries returns. */
	PROBE_HAND_OVER, /* Or ends in memset() or the like, whose first argument is its result. */
	NR_PROBE_ROLES,
};

/* As a role, no probe: the file manages memory that probes cannot see. The offset says which. */
#define PROBE_BLIND_SPOT NR_PROBE_ROLES

enum blind_spot {
	BLIND_GO,
	BLIND_JVM,
	BLIND_V8,
	BLIND_PYTHON,
	BLIND_JEMALLOC,
	BLIND_TCMALLOC,
	BLIND_MIMALLOC,
	BLIND_STRANGE_CODE,
	BLIND_OTHER_MACHINE,
	NR_BLIND_SPOTS,
};

struct allocator_probe {
	uint32_t role;
	uint32_t offset; /* In the file. */
};
