#include "base/give_back.h"

#include <malloc.h>

#include "base/macros.h"

void give_back_large_blocks(size_t least_size)
{
	mallopt(M_MMAP_THRESHOLD, (int)least_size);
	mallopt(M_TRIM_THRESHOLD, 512 * KIB);
}

void give_back_free_pages(void)
{
	malloc_trim(0);
}
