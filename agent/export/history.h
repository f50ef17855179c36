/* The outlet that keeps each service's windows as pprof files, and removes the oldest. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

#define HISTORY_NAME "history"

/* Borrows @options. */
struct outlet_options history_prepare(const struct export_options *options);
