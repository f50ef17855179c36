/* C++ and Rust names, for the indexer child. */
#pragma once
#include "base/buffer.h"
#include "binary/library.h"

/* Puts the readable form of @raw in @out. False if it has none that fits in MAX_NAME_LEN. */
bool demangle(const char *raw, enum demangling style, struct buffer *out);
