/* What `agent` and `record` share: the sampling flags, and a collector running on a loop. */
#pragma once
#include "binary/library.h"
#include "cli/options.h"
#include "collect/collector.h"

extern const struct flag sampling_flags[]; /* Fill a struct sampling_options. */
extern const struct flag naming_flags[];   /* Fill a struct library_options. */
