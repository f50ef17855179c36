#pragma once
#include <stddef.h>

/* Compilers name the pieces and copies of foo "foo.cold", "foo.isra.0", "foo.llvm.123" and so on.
 */
size_t length_without_clone_suffix(const char *name);
