/* Python's walker and its naming, on a process whose memory is the input. */
#include "collect/late_walk.h"
#include "fuzz.h"
#include "runtime/python/python.h"

/* So that small numbers, which the fuzzer finds easily, are pointers. */
#define MEMORY_START 0
#define MAX_WALKED 64

static enum walk_end find_no_code(void *context, __u64 address, struct code_lookup *ret)
{
	return WALK_BAD_RETURN;
}

static void add_piece(struct buffer *pieces, uint32_t tag, const uint8_t *bytes, size_t size)
{
	struct piece_record piece = { .address = MEMORY_START, .tag = tag, .size = size / 8 * 8 };
	buffer_append(pieces, &piece, sizeof(piece));
	buffer_append(pieces, bytes, piece.size);
}

FUZZ(data, size)
{
	size_t nr_versions = 1;
	while (python_versions[nr_versions].minor)
		nr_versions++;
	if (size < 2)
		return 0;
	struct python_state *state = NEW(struct python_state);
	state->version = &python_versions[data[0] % nr_versions];
	struct attachment attachment = { { 1, RUNTIME_PYTHON, .python = state->version->layout },
					 .state = state };
	CLEANUP(buffer_drop) struct buffer pieces = { 0 };
	add_piece(&pieces, PYTHON_GLOBALS, data + 1, size - 1);
	struct target_memory memory = { 0, cursor_over(pieces.data, pieces.len) };

	CLEANUP(memory_drop) struct frame *frames = must_calloc(MAX_FRAMES, sizeof(*frames));
	struct miss_record miss = { .state.thread_pointer = 1024 };
	struct late_walk late = { .miss = &miss,
				  .address_mask = UINT64_MAX,
				  .find_code = find_no_code,
				  .frames = frames,
				  .max_frames = MAX_WALKED,
				  .runtime = &attachment,
				  .memory = &memory,
				  .starts_ahead = true };
	require(late_walk_run(&late) != WALK_GOES_ON && late.nr_frames <= MAX_WALKED + 1);
	CLEANUP(buffer_drop) struct buffer names = { 0 };
	for (size_t i = 0; i < late.nr_frames; i++)
		if (frames[i].kind == FRAME_RUNTIME)
			python_describe(&attachment, &memory, frames[i], &names);

	struct python_reader reader = { &memory, &attachment.info.python, state };
	python_find_qualified_name(&reader, 8, 16);
	python_line_at(state->version->minor, cursor_over(data, size), data[1], data[size - 1]);
	python_runtime.free_state(state);
	return 0;
}
