#pragma once
#include "profile/readers.h"

#define MAX_PROFILE_FILE_SIZE (256 * MIB) /* Before and after gzip. */

/*
 * Reads pprof, folded text or a speedscope file, gzipped or not, whatever its name; "-" is standard
 * input. On failure it has logged the cause.
 */
int profile_load(const char *path, struct profile **ret);
/* @unit is that of folded text, or NULL if nobody said. */
int profile_load_in(const char *path, const struct folded_unit *unit, struct profile **ret);

/* The same for bytes that are not gzipped: 0, or -EBADMSG with the cause appended to @problem. */
int profile_decode(const char *bytes, size_t len, const struct folded_unit *unit,
		   struct profile **ret, struct buffer *problem);
