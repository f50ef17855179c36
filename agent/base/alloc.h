/*
 * Allocation that ends the process when it fails. Sizes that come from outside are checked against
 * a limit first, so a failure here means that the host has no memory left for us.
 */
#pragma once
#include <stddef.h>

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define NEW(type) ((type *)must_calloc(1, sizeof(type)))

NEVER_NULL void *must_calloc(size_t count, size_t size);
NEVER_NULL void *must_realloc(void *memory, size_t count, size_t size);
NEVER_NULL void *must_copy(const void *memory, size_t size);
NEVER_NULL char *must_strdup(const char *text);
NEVER_NULL PRINTF_LIKE(1) char *must_format(const char *format, ...);
/* Ends the process in the same way, for an allocation that a library has failed to make. */
_Noreturn void run_out_of_memory(void);
