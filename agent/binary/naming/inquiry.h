/* One round of finding names for a binary, on a worker. */
#pragma once
#include "binary/errand.h"
#include "binary/naming/naming.h"

struct inquiry {
	struct errand errand;
	enum demangling demangling;
	bool postpones_lines;
	struct file_origin origin; /* It owns the path. */
	struct cached_index *index;
	struct offsets wanted;
	struct findings findings;
	/* Results, along with the errand's problem if there was one. */
	struct build_id missing;
	bool has_failed, is_hopeless, is_gone;
};

void inquiry_run(struct errand *errand);
void inquiry_drop(struct errand *errand);
