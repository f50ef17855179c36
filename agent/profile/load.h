#pragma once
#include "profile/profile.h"

#define MAX_PROFILE_FILE_SIZE (256 * MIB) /* Before and after gzip. */

/* Reads a pprof file, gzipped or not; "-" is standard input. On failure it has logged the cause. */
int profile_load(const char *path, struct profile **ret);
