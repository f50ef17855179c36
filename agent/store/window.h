/* Turns a window's profile into a slice. */
#pragma once
#include "store/slice.h"
#include "store/writer.h"

/* As `--profile` names it, or else after its last sample type. Borrowed from @profile. */
const char *window_type_name(const struct profile *profile);
struct span window_span(const struct profile *profile);
/* Adds its stacks to @tree. */
struct slice window_to_slice(const struct store_window *window, struct tree *tree);
