#include "runtime/hotspot/hotspot.h"

static bool describe(const struct attachment *attachment, struct target_memory *memory,
		     struct frame frame, struct buffer *out)
{
	struct hotspot_reader reader = { &attachment->info.hotspot, attachment->state, memory,
					 out };
	enum hotspot_frame kind = frame.code & HOTSPOT_FRAME_MASK;
	frame.code -= kind;
	switch (kind) {
	case HOTSPOT_INTERPRETED:
		return hotspot_describe_interpreted(&reader, frame);
	case HOTSPOT_COMPILED:
		return hotspot_describe_compiled(&reader, frame);
	default:
		return hotspot_describe_stub(&reader, frame);
	}
}

static void free_state(void *memory)
{
	struct hotspot *state = memory;
	vec_free(&state->routines);
	free(state);
}

const struct runtime hotspot_runtime = {
	.name = "java",
	.attach = hotspot_attach,
	.describe = describe,
	.free_state = free_state,
	.confirm_late = hotspot_confirm_late,
};
