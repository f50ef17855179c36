#pragma once
#include <stddef.h>

/*
 * Has malloc return large blocks to the kernel as they are freed, from now on. Left to itself it
 * keeps as much as was ever needed at once. That saves page faults, so @least_size should be
 * above what a usual window takes.
 */
void give_back_large_blocks(size_t least_size);
/* Returns to the kernel, once, what malloc holds free. It visits every heap, so it is not cheap. */
void give_back_free_pages(void);
