#include "export/backend.h"

static const struct sent_type shared_types[] = {
	{ "wall", "wall" },	     { "contentions", "mutex" },
	{ "delay", "mutex" },	     { "releases", "lock_holder" },
	{ "holder", "lock_holder" }, { "events", "perf_event" },
	{ "calls", "syscall" },	     { "syscall", "syscall" },
	{ "faults", "faults" },	     { "alloc_objects", "memory" },
	{ "alloc_space", "memory" }, { "inuse_objects", "memory" },
	{ "inuse_space", "memory" }, { 0 },
};

static const struct sent_type *find_type(const struct sent_type *row, const char *type)
{
	while (row->type && strcmp(row->type, type) != 0)
		row++;
	return row->type ? row : NULL;
}

const struct sent_type *backend_sent_type(const struct backend *backend, const char *type)
{
	return find_type(backend->own_types, type) ?: find_type(shared_types, type);
}
