/* C++ and Rust names, for the indexer child. */
#pragma once
#include "base/buffer.h"
#include "binary/library.h"

static inline bool is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Drops template arguments, ABI tags, and the parameters of enclosing functions and lambdas. */
void shorten_cpp_name(struct buffer *name);

/* From now on, a name that takes over some 20 ms of CPU time is left raw. For one thread. */
void demangle_start_watchdog(void);

/* Puts the readable form of @raw in @out. False if it has none that fits in MAX_NAME_LEN. */
bool demangle(const char *raw, enum demangling style, struct buffer *out);
