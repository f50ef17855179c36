/* WICK_* variables. */
#pragma once
#include "cli/config/assignments.h"

/* Appends to @out. On failure it has logged why. */
int environment_read(const struct keys *keys, struct assignments *out);

/* Warns of each variable that looks like ours and sets nothing. */
void environment_warn_of_strays(const struct keys *keys);
