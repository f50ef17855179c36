/* Tells which hot files lack names, and how to get them. */
#pragma once
#include "profile/profile.h"

/* All zeros has told of none. */
struct nameless_notes {
	struct intern told;
};

/* Logs a line for each of the few hottest such files, but never twice for one. */
void nameless_tell(struct nameless_notes *notes, const struct profile *profile,
		   bool uses_debuginfod);
void nameless_notes_drop(struct nameless_notes *notes);
