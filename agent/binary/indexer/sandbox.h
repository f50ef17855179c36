#pragma once
#include <stdint.h>

/*
 * Leaves this process able to compute, to use the descriptors it has, and little else. No file may
 * grow past @max_file_size. Returns NULL, or the step that failed with errno set.
 */
const char *sandbox_enter(uint64_t max_file_size);
