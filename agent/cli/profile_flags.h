#pragma once
#include "bpf/records.h"
#include "cli/options.h"

int flag_choose_type(const struct flag *flag, const char *name, enum profile_type *ret);

/* Takes a list such as `cpu,offcpu{unit="redis.service"}` into a struct sampling_options. */
int flag_add_profile_types(const struct flag *flag, const char *text, void *field);
/* Takes a list such as `poll,condition` into a set of wait states. */
int flag_add_wait_states(const struct flag *flag, const char *text, void *field);
/* Takes an event's name into a struct sampling_options. */
int flag_set_event(const struct flag *flag, const char *text, void *field);
