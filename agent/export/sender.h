/* The outlet that pushes to one backend. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

/* Borrows @options and @endpoint. On failure it has logged the cause and the remedy. */
int sender_prepare(const struct export_options *options, const struct endpoint *endpoint,
		   struct outlet_options *ret);

/* The pause after @failures in a row, which doubles up to a limit. @random picks the jitter. */
uint64_t sender_backoff_ns(uint64_t failures, uint64_t random);
