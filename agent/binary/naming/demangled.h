/* The readable names of an index's symbols. */
#pragma once
#include "binary/binary.h"

/*
 * For a worker. All names are demangled at once and for good, so that no later window needs a
 * child. NULL if none needs it, or on failure, which fills in @problem.
 */
struct cached_index *demangled_names_of(struct cached_index *symbols, enum demangling demangling,
					bool is_lasting, struct problem *problem);

/* Its name may point into @library. */
struct source_frame frame_of_symbol(struct library *library, const struct index *index,
				    const struct index_symbol *symbol,
				    const struct index *demangled);
