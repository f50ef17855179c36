/* What the agent reads, as a child that was taken over might write it. */
#include "fuzz.h"

FUZZ(data, size)
{
	struct indexer_request request = indexer_request_for(TASK_DEMANGLE);
	if (fuzz_index(data, size))
		fuzz_task(request, data, size);
	return 0;
}
