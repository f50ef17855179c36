/* Makes a sum smaller by leaving out the middle of its rarest stacks. */
#pragma once
#include "store/slice.h"

/*
 * Rebuilds @tree and the rows of @slice so that there are at most @max_stacks, of a usual depth.
 * Calls with less than *@share of the whole go; it starts at 0 and is raised as far as needed.
 * False if leaves and labels alone are too many.
 */
bool shorten_stacks(struct tree *tree, struct slice *slice, uint32_t max_stacks, double *share);
