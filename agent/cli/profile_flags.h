#pragma once
#include "bpf/records.h"
#include "cli/options.h"

int flag_choose_type(const struct flag *flag, const char *name, enum profile_type *ret);

/* Takes a list such as `cpu,offcpu{unit="redis.service"}` into a struct sampling_options. */
int flag_add_profile_types(const struct flag *flag, const char *text, void *field);
/* Takes a list such as `poll,condition` into a set of wait states. */
int flag_add_wait_states(const struct flag *flag, const char *text, void *field);
/* These take an event's name, and two durations as in `10s/5m`, into a struct sampling_options. */
int flag_set_event(const struct flag *flag, const char *text, void *field);
int flag_set_heap_bursts(const struct flag *flag, const char *text, void *field);
