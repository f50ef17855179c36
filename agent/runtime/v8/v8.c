/* JavaScript in V8: turns the walker's frames into names, from the live heap. */
#include "base/clock.h"
#include "base/text.h"
#include "runtime/v8/build.h"
#include "runtime/v8/collections.h"
#include "runtime/v8/frames.h"

struct v8_state {
	struct v8_build build;
	struct v8_lines lines;
	struct v8_collections collections;
};

static int attach(struct attach_request *request, struct attachment *out)
{
	CLEANUP(memory_drop) struct v8_state *state = NEW(struct v8_state);
	int err = v8_build_read(request, &state->build);
	if (err)
		return err;
	const struct v8_layout *layout = &state->build.layout;
	out->info.v8 = *layout;
	out->info.claims[0] = (struct address_range){ layout->builtins,
						      layout->builtins + layout->builtins_size };
	/* Only what starts at a page can be mapped a second time. */
	uint64_t offset = attach_clue(request, "builtins_offset");
	out->info.first_claimed_page = code_page_of(request->code_address + offset);
	out->info.nr_claimed_pages = offset % 4096 ? 0 : layout->builtins_size / 4096;
	state->collections.clock_offset_ns = clock_offset_ns(request->memory.pid);
	out->state = MOVE(state);
	return 0;
}

static void free_state(void *opaque)
{
	struct v8_state *state = opaque;
	v8_lines_drop(&state->lines);
	free(state);
}

static pid_t thread_of(struct frame frame)
{
	uint64_t high_bits = frame.kind - FRAME_RUNTIME;
	return (pid_t)(high_bits << V8_THREAD_LOW_BITS | frame.code >> V8_THREAD_SHIFT);
}

static bool describe(const struct attachment *attachment, struct target_memory *memory,
		     struct frame frame, struct buffer *out)
{
	struct v8_state *state = attachment->state;
	/* Through its own thread, a heap cannot be read once another may have taken its place. */
	struct target_memory of_thread = { memory->pid ? thread_of(frame) : 0, memory->pieces };
	const struct v8_heap heap = { &state->build, &of_thread };
	uint64_t object = (frame.code % (1ULL << V8_THREAD_SHIFT) & ~V8_TIER_MASK) + 1;
	switch (frame.code & V8_TIER_MASK) {
	case V8_FUNCTION:
	case V8_INTERPRETED:
	case V8_BASELINE:
		return v8_describe_unoptimized(&heap, &state->lines, object, frame, out);
	case V8_OPTIMIZED:
		return v8_describe_optimized(&heap, &state->lines, object, frame, out);
	case V8_REGEXP:
		names_append(out, "(regular expression)", "", 0, 0);
		return true;
	default:
		return false;
	}
}

/* The frames follow each other by the stack alone, so only their names can be wrong. */
static bool confirm_late(const struct attachment *attachment, struct target_memory *memory,
			 const struct late_frames *late)
{
	struct v8_state *state = attachment->state;
	const struct v8_heap heap = { &state->build, memory };
	if (v8_collections_predate(&state->collections, &heap, late->miss))
		return true;
	for (size_t i = 0; i < late->nr_frames; i++)
		if (late->frames[i].kind >= FRAME_RUNTIME)
			late->frames[i] = (struct frame){ V8_UNKNOWN, .kind = FRAME_RUNTIME };
	return true;
}

/* What only leads from one function to the next: entries, exits, and the interpreter's handlers. */
static bool is_plumbing(const char *function)
{
	static const char *const prefixes[] = {
		"Builtins_JSEntry",
		"Builtins_JSRunMicrotasksEntry",
		"Builtins_JSConstruct",
		"Builtins_JSBuiltinsConstruct",
		"Builtins_CEntry",
		"Builtins_Interpreter",
		"Builtins_Call",
		"Builtins_Construct",
		"Builtins_LoadIC",
		"Builtins_KeyedLoadIC",
		"v8::internal::Execution::",
		"v8::internal::(anonymous namespace)::Invoke",
	};
	return text_starts_with_any(function, prefixes, ARRAY_LEN(prefixes)) ||
	       (text_starts_with(function, "Builtins_") && text_ends_with(function, "Handler"));
}

const struct runtime v8_runtime = {
	.name = "javascript",
	.traits = RUNTIME_CLAIMS_ANONYMOUS | RUNTIME_HEAP_PER_THREAD,
	.attach = attach,
	.describe = describe,
	.free_state = free_state,
	.confirm_late = confirm_late,
	.is_plumbing = is_plumbing,
};
