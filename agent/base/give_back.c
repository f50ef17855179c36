#include "base/give_back.h"

#include <malloc.h>

#include "base/macros.h"

void give_back_large_blocks(void)
{
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	mallopt(M_TRIM_THRESHOLD, 512 * KIB);
}
