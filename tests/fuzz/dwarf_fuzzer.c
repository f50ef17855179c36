/* An ELF file's DWARF. The file is also its own alt file. */
#include "fuzz.h"

FUZZ(data, size)
{
	fuzz_lines(data, size, 0, 0, UINT32_MAX);
	return 0;
}
