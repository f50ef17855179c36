/* Our shortening of C++ and Rust names, and libiberty beneath it. */
#include <string.h>

#include "binary/demangle/demangle.h"
#include "binary/index/format.h"
#include "fuzz.h"

FUZZ(data, size)
{
	CLEANUP(buffer_drop) struct buffer raw = { 0 };
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	buffer_append(&raw, data, size);
	if (demangle(raw.data, size % 2 ? DEMANGLE_SHORT : DEMANGLE_FULL, &name))
		require(name.len && name.len <= MAX_NAME_LEN);
	shorten_cpp_name(&raw);
	require(raw.len <= size && strlen(raw.data) == raw.len);
	return 0;
}
