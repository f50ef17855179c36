/* The text of /proc: a line of maps, and modules and kallsyms. */
#include <string.h>

#include "base/file.h"
#include "binary/kernel/modules.h"
#include "fuzz.h"
#include "process/procfs.h"

FUZZ(data, size)
{
	CLEANUP(buffer_drop) struct buffer text = { 0 };
	buffer_append(&text, data, size);
	struct mapping_facts mapping;
	if (procfs_parse_code_line(text.data, &mapping))
		require(mapping.start < mapping.end && strlen(mapping.path) <= size);

	CLEANUP(vec_drop) struct module_list list = { 0 };
	modules_parse(text.data, &list);
	VEC_EACH(module, &list.modules)
		require(!module->size || modules_find(&list, module->start));

	CLEANUP(fd_drop) int modules = file_in_memory(data, size);
	struct indexer_request request = indexer_request_for(TASK_KERNEL);
	request.inputs[INPUT_MODULES] = modules;
	fuzz_task(request, data, size);
	return 0;
}
