/* Fetches debug files from debuginfod servers into the cache's folder. No profile waits for it. */
#pragma once
#include "binary/binary.h"
#include "binary/naming/sources.h"

/* NULL if no server is configured, or, with a warning, if none can be used. */
struct debuginfod *debuginfod_new(struct library *library, const char *urls);
void debuginfod_free(struct debuginfod *debuginfod);

/* Returns whether a download was queued. When it ends, @binary looks for its debug files again. */
bool debuginfod_fetch(struct binary *binary, const struct build_id *id);

/* For a worker: a descriptor of a file that was fetched, or -1. */
int debuginfod_open_fetched(struct cache *cache, const char *build_id);
