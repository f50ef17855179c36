/* The first index: headers, notes, symbols, MiniDebugInfo, the PLT and unwind_table_build(). */
#include "fuzz.h"

FUZZ(data, size)
{
	struct indexer_request request = indexer_request_for(TASK_BINARY);
	request.is_vdso = size % 2;
	fuzz_task(request, data, size);
	return 0;
}
