#include "view/viewer_frames.h"

#include "base/text.h"

static void append_kind(struct buffer *out, const struct viewer_frame *frame, const char *mapping)
{
	if (frame->is_kernel) {
		buffer_append_text(out, "kernel");
	} else if (text_starts_with(mapping, RUNTIME_MAPPING_PREFIX)) {
		const char *runtime = mapping + strlen(RUNTIME_MAPPING_PREFIX);
		buffer_append(out, runtime, strcspn(runtime, "]"));
	} else {
		bool is_note = *frame->name == '[' && text_ends_with(frame->name, "]");
		buffer_append_text(out, is_note ? "note" : "native");
	}
}

static uint32_t add_frame(struct viewer_frames *frames, struct viewer_frame frame,
			  const char *mapping)
{
	struct buffer *key = &frames->scratch;
	buffer_truncate(key, 0);
	append_kind(key, &frame, mapping);
	buffer_format(key, "%c%s", '\0', frame.name);
	uint32_t id = intern_add(&frames->keys, key->data, key->len);
	if (id == frames->list.len)
		vec_push(&frames->list, frame);
	struct viewer_frame *known = &frames->list.items[id];
	if (strcmp(known->module, frame.module) != 0)
		known->module = "";
	if (strcmp(known->file, frame.file) != 0)
		known->file = "";
	return id;
}

uint32_t viewer_frames_add(struct viewer_frames *frames, const struct profile *profile,
			   uint32_t location_id)
{
	const struct location *location = profile_location(profile, location_id);
	const char *mapping = profile_mapped_file(profile, location);
	bool is_kernel = profile_is_kernel(profile, location);
	bool is_file = !is_kernel && !text_starts_with(mapping, RUNTIME_MAPPING_PREFIX);
	CLEANUP(memory_drop) uint32_t *chain = must_calloc(location->nr_lines + 1, sizeof(*chain));
	for (uint32_t i = 0; i < location->nr_lines; i++) {
		const struct function *function = profile_function(
			profile, location->lines[location->nr_lines - 1 - i].function);
		struct viewer_frame frame = { profile_string(profile, function->name),
					      profile_string(profile, function->file),
					      is_file ? text_base_name(mapping) : "", is_kernel };
		chain[i] = add_frame(frames, frame, mapping);
	}
	return intern_add(&frames->chains, chain, location->nr_lines * sizeof(*chain));
}

void viewer_frames_drop(struct viewer_frames *frames)
{
	intern_drop(&frames->keys);
	vec_free(&frames->list);
	intern_drop(&frames->chains);
	buffer_drop(&frames->scratch);
}
