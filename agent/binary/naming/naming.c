#include "binary/naming/naming.h"

#include <string.h>

#include "binary/kernel/kernel.h"
#include "binary/naming/demangled.h"
#include "binary/unwind/table.h"

void naming_free(struct naming *naming)
{
}

void naming_trim(struct naming *naming)
{
}

static bool is_kernel(const struct binary *binary)
{
	return binary == kernel_binary(binary->library->kernel);
}

void binary_want_name(struct binary *binary, uint64_t offset)
{
	if (is_kernel(binary))
		kernel_want_name(binary->library->kernel, offset);
}

void library_fetch_names(struct library *library)
{
	kernel_fetch_names(library->kernel);
}

bool binary_names_pending(const struct binary *binary)
{
	if (is_kernel(binary))
		return kernel_names_pending(binary->library->kernel);
	return binary->state == BINARY_PENDING;
}

void binary_describe(struct binary *binary, uint64_t offset, struct code_description *ret)
{
	memset(ret, 0, offsetof(struct code_description, frames));
	ret->build_id = ret->module = "";
	if (is_kernel(binary)) {
		kernel_describe(binary->library->kernel, offset, ret);
		return;
	}
	const struct index *index = index_to_read(binary->index);
	const struct index_segment *segment = index_segment_at(index, offset);
	ret->build_id = index_string(index, index->facts.build_id);
	ret->address = ret->function_start = offset;
	if (!segment)
		return;
	ret->address = ret->function_start = offset - segment->offset + segment->address;
	ret->segment_start = segment->address;
	ret->segment_limit = segment->address + segment->size;
	ret->segment_offset = segment->offset;
	const struct index_symbol *symbol = index_symbol_at(index, ret->address);
	const struct function_extent *function = symbol ? NULL : index_function_at(index, offset);
	if (function)
		ret->function_start -= offset - function->offset;
	if (!symbol)
		return;
	ret->function_start = symbol->address;
	ret->frames[ret->nr_frames++] =
		frame_of_symbol(binary->library, index, symbol, index_to_read(NULL));
}
