#include "base/cleanup.h"
#include "base/file.h"
#include "binary/dwarf/dwarf.h"
#include "binary/go/names.h"
#include "binary/indexer/tasks.h"

#define MAX_RANGES_SIZE (16 * MIB)

struct lines_task {
	struct elf_file files[INPUT_ALT_FILE + 1];
	struct range_set wanted, rest;
	struct lines_builder builder;
};

static void lines_task_drop(struct lines_task *task)
{
	lines_builder_drop(&task->builder);
	vec_free(&task->wanted.ranges);
	vec_free(&task->rest.ranges);
	for (size_t i = 0; i < ARRAY_LEN(task->files); i++)
		elf_file_drop(&task->files[i]);
}

static bool read_ranges(int fd, struct range_set *ret)
{
	CLEANUP(buffer_drop) struct buffer bytes = { 0 };
	if (file_read_fd(fd, MAX_RANGES_SIZE, &bytes))
		return false;
	for (struct cursor list = cursor_over(bytes.data, bytes.len); cursor_left(&list);) {
		uint32_t start = cursor_u32(&list);
		range_set_add(ret, start, cursor_u32(&list));
	}
	range_set_settle(ret);
	return true;
}

const char *task_read_lines(const struct indexer_request *request, struct index_writer *writer)
{
	CLEANUP(lines_task_drop)
	struct lines_task task = { .builder = { writer, request->code_base } };
	if (!read_ranges(request->inputs[INPUT_RANGES], &task.wanted))
		return "the indexer was not told what to read";
	for (size_t i = 0; i < ARRAY_LEN(task.files); i++) {
		int fd = request->inputs[i];
		const char *problem = fd < 0 ? NULL : elf_file_open(fd, &task.files[i]);
		if (problem)
			return problem;
	}
	lines_from_go(&task.builder, &task.files[INPUT_FILE], &task.wanted, &task.rest);
	struct scratch scratch = { request->inputs[INPUT_SCRATCH], request->scratch_limit };
	const struct dwarf_request dwarf = {
		.file = &task.files[task.files[INPUT_DEBUG_FILE].elf ? INPUT_DEBUG_FILE
								     : INPUT_FILE],
		.alt_file = &task.files[INPUT_ALT_FILE],
		.scratch = &scratch,
		.demangling = request->demangling,
	};
	const char *problem = "";
	if (task.rest.ranges.len)
		problem = lines_from_dwarf(&task.builder, &dwarf, &task.rest);
	/* Unlike damage, this may be different next time, so it must leave nothing to cache. */
	if (scratch.is_full)
		return "there is no room to unpack its debug sections; give a --cache-dir with more free space";
	struct index_facts facts = { .problem = index_add_string(writer, problem) };
	index_add_section(writer, SECTION_FACTS, &facts, sizeof(facts));
	lines_write(&task.builder, &task.wanted);
	return NULL;
}
