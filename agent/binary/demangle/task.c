#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "binary/demangle/demangle.h"
#include "binary/index/reader.h"
#include "binary/indexer/tasks.h"

#define SYMBOLS_BETWEEN_SHEDS 8192

const char *task_demangle(const struct indexer_request *request, struct index_writer *writer)
{
	struct stat info;
	int fd = request->inputs[INPUT_FILE];
	void *bytes = fstat(fd, &info) ? MAP_FAILED
				       : mmap(NULL, info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return "its index cannot be read";
	struct index index = { 0 };
	bool is_sound = index_parse(bytes, info.st_size, &index);
	CLEANUP(vec_drop) VEC(string_ref) names = { 0 };
	CLEANUP(buffer_drop) struct buffer name = { 0 };
	for (size_t i = 0; i < index_count(&index, SECTION_SYMBOLS); i++) {
		const struct index_symbol *symbol = index_item(&index, SECTION_SYMBOLS, i);
		bool done =
			demangle(index_string(&index, symbol->name), request->demangling, &name);
		vec_push(&names, done ? index_add_string(writer, name.data) : 0);
		if (i % SYMBOLS_BETWEEN_SHEDS == 0)
			madvise(bytes, info.st_size, MADV_DONTNEED);
	}
	index_add_vec(writer, SECTION_DEMANGLED, &names);
	munmap(bytes, info.st_size);
	return is_sound ? NULL : "its index is damaged";
}
