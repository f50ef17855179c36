/* What --by does: it renames frames, so that every view groups alike. */
#pragma once
#include "profile/profile.h"

/* NULL, "function", "line", "file" and "module" group frames. Any other word is a label. */
bool grouping_is_label(const char *by);
/* @by if it is a label, else NULL. */
const char *grouping_label(const char *by);

/*
 * A profile whose frames are named after their line, file or module; or whose stacks start with a
 * frame `LABEL=VALUE`. The caller frees it.
 */
struct profile *group_frames(struct profile *profile, const char *by);
