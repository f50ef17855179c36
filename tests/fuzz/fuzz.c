#include "fuzz.h"

#include "base/file.h"
#include "binary/demangle/demangle.h"
#include "binary/indexer/tasks.h"
#include "binary/kernel/kernel.h"
#include "binary/naming/naming.h"

#define NR_PROBES 64

__attribute__((constructor)) static void start_as_the_indexer_does(void)
{
	demangle_start_watchdog();
}

static void describe(struct binary *binary, uint64_t offset)
{
	struct code_description code;
	binary_describe(binary, offset, &code);
	require(code.nr_frames <= MAX_INLINE_DEPTH && strlen(code.build_id) <= MAX_NAME_LEN);
	for (unsigned i = 0; i < code.nr_frames; i++)
		require(strlen(code.frames[i].name) + strlen(code.frames[i].system_name) +
				strlen(code.frames[i].file) <=
			3UL * MAX_NAME_LEN);
}

/* The one index stands in every place where the agent keeps one. */
static void probe(struct cached_index *cached)
{
	static struct library library;
	if (!library.kernel)
		library.kernel = kernel_new(&library);
	struct naming naming = { { cached, cached, cached, .has_lines = true } };
	struct line_parts *lines = &naming.findings.lines;
	line_parts_add(lines, cached);
	struct binary binary = { &library, .index = cached, .naming = &naming };
	const struct index_segment *segment = index_item(&cached->index, SECTION_SEGMENTS, 0);
	for (uint32_t i = 0; i < NR_PROBES; i++) {
		describe(&binary, (segment ? segment->offset : 0) + i * 13ULL);
		size_t nr_cells;
		const volatile union chunk_cell *cells = binary_chunk(&binary, i, &nr_cells);
		if (cells)
			(void)cells[nr_cells - 1].words[WORDS_PER_CELL - 1];
	}
	lines->parts.len = 0;
	line_parts_drop(lines);
}

int fuzz_index(const void *bytes, size_t size)
{
	CLEANUP(memory_drop) void *exact = must_copy(bytes, size);
	struct cached_index cached = { 0 };
	bool is_index = index_parse(exact, size, &cached.index);
	if (is_index)
		probe(&cached);
	return is_index;
}

void fuzz_task(struct indexer_request request, const void *input, size_t size)
{
	CLEANUP(fd_drop) int file = file_in_memory(input, size);
	CLEANUP(fd_drop) int output = file_in_memory(NULL, 0);
	request.inputs[INPUT_FILE] = file;
	if (request.task == TASK_LINES)
		request.inputs[INPUT_ALT_FILE] = file;
	if (task_run(&request, output))
		return;
	CLEANUP(buffer_drop) struct buffer index = { 0 };
	require(!lseek(output, 0, SEEK_SET) && !file_read_fd(output, SIZE_MAX, &index));
	require(fuzz_index(index.data, index.len));
}

void fuzz_lines(const void *input, size_t size, uint64_t code_base, uint32_t start, uint32_t end)
{
	const struct code_range range = { start, end };
	CLEANUP(fd_drop) int ranges = file_in_memory(&range, sizeof(range));
	CLEANUP(fd_drop) int scratch = file_in_memory(NULL, 0);
	struct indexer_request request = indexer_request_for(TASK_LINES);
	request.code_base = code_base;
	request.inputs[INPUT_RANGES] = ranges;
	request.inputs[INPUT_SCRATCH] = scratch;
	request.scratch_limit = INDEXER_MEMORY_LIMIT;
	fuzz_task(request, input, size);
}
