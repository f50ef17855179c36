/* The outlet that writes windows to the local history. */
#pragma once
#include "export/options.h"
#include "export/outlet.h"

/* Borrows @options. */
struct outlet_options history_prepare(const struct export_options *options);
bool outlet_is_history(const struct outlet *outlet);
