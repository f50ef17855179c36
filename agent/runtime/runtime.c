#include "runtime/runtime.h"

#include <stdarg.h>

const struct runtime *const runtimes[NR_RUNTIMES] = {
	[RUNTIME_PYTHON] = &python_runtime, [RUNTIME_JAVA] = &hotspot_runtime,
	[RUNTIME_JAVASCRIPT] = &v8_runtime, [RUNTIME_PERF_MAP] = &perf_map_runtime,
	[RUNTIME_RUBY] = &ruby_runtime,
};

int attach_refuse(struct attach_request *request, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	(void)vsnprintf(request->problem, sizeof(request->problem), format, args);
	va_end(args);
	return -ENOTSUP;
}

uint64_t attach_clue(const struct attach_request *request, const char *clue)
{
	return clues_get(&request->clues, clue, 0);
}

uint64_t attach_address(const struct attach_request *request, const char *clue)
{
	uint64_t address = attach_clue(request, clue);
	return address ? request->bias + address : 0;
}

struct address_range attach_range(const struct attach_request *request, const char *start,
				  const char *size)
{
	uint64_t address = attach_address(request, start);
	return (struct address_range){ address, address + attach_clue(request, size) };
}
