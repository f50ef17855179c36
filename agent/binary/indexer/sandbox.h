#pragma once
#include <stdint.h>

/* Bounds this process's memory and CPU time, and the size to which any file may grow. */
void sandbox_set_limits(uint64_t max_file_size);

/*
 * Leaves this process able to compute, to use the descriptors it has, and little else. Returns
 * NULL, or the step that failed with errno set.
 */
const char *sandbox_enter(void);
