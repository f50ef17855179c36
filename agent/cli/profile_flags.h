#pragma once
#include "cli/options.h"

/* Takes a list such as `cpu,offcpu{unit="redis.service"}` into a struct sampling_options. */
int flag_add_profile_types(const struct flag *flag, const char *text, void *field);
/* Takes a list such as `poll,condition` into a set of wait states. */
int flag_add_wait_states(const struct flag *flag, const char *text, void *field);
