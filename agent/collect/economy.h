/* What the collector can be asked to do without. */
#pragma once
#include <stdbool.h>

struct economy {
	bool evicts;	      /* Indexes and names that nothing uses now. */
	bool postpones_lines; /* No more DWARF is read; functions keep their names. */
	unsigned rate_shift;  /* How often the rate is halved. */
};
