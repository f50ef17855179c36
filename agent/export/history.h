/* The outlet that writes windows to the local history. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

#define HISTORY_NAME "history"

/* Borrows @options. */
struct outlet_options history_prepare(const struct export_options *options);
