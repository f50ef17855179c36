/* Groups of flags that several commands share. */
#pragma once
#include "cli/options.h"

extern const struct flag sampling_flags[]; /* For a struct sampling_options. */
extern const struct flag naming_flags[];   /* For a struct library_options. */
extern const struct flag workload_flags[]; /* For a struct workload_options. */
extern const struct flag policy_flags[];   /* For a struct label_policy. */
extern const struct flag logging_flags[];  /* They act at once, and need no settings. */
