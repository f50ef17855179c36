#include "profile/types.h"

#include <string.h>

#include "base/text.h"

const struct profile_type_info profile_types[] = {
	{ "cpu", { { "samples", "count" }, { "cpu", "nanoseconds" } }, { "cpu", "nanoseconds" } },
	{ "offcpu", { { "offcpu", "nanoseconds" } }, { "offcpu", "nanoseconds" } },
	{ "wall", { { "wall", "nanoseconds" } }, { "wall", "nanoseconds" } },
	{ "lock",
	  { { "contentions", "count" }, { "delay", "nanoseconds" } },
	  { "contentions", "count" } },
	{ "syscall", { { "calls", "count" }, { "syscall", "nanoseconds" } }, { "calls", "count" } },
	{ "faults", { { "faults", "count" } }, { "faults", "count" } },
	{ "heap",
	  { { "alloc_objects", "count" },
	    { "alloc_space", "bytes" },
	    { "inuse_objects", "count" },
	    { "inuse_space", "bytes" } },
	  { "space", "bytes" } },
	{ "holder",
	  { { "releases", "count" }, { "holder", "nanoseconds" } },
	  { "releases", "count" } },
	{ "event", { { "events", "count" } }, { "events", "count" } },
	{ 0 },
};

const struct profile_type_info *profile_type_named(const char *name)
{
	for (const struct profile_type_info *type = profile_types; type->name; type++)
		if (strcmp(type->name, name) == 0)
			return type;
	return NULL;
}

const struct profile_type_info *profile_type_of(const struct profile *profile)
{
	for (const struct profile_type_info *type = profile_types; type->name; type++) {
		const struct sample_type_name *last = type->sample_types;
		while (last[1].type)
			last++;
		if (profile_find_type(profile, last->type) >= 0)
			return type;
	}
	return NULL;
}

bool sample_type_is_gauge(const char *type)
{
	return text_starts_with(type, "inuse_") || strcmp(type, "goroutine") == 0;
}
