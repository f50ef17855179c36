/* Headers, notes, symbols, MiniDebugInfo, the PLT, unwind_table_build() and allocators' probes. */
#include "fuzz.h"

FUZZ(data, size)
{
	struct indexer_request request = indexer_request_for(TASK_BINARY);
	request.is_vdso = size % 2;
	fuzz_task(request, data, size);
	fuzz_task(indexer_request_for(TASK_ALLOCATOR), data, size);
	return 0;
}
