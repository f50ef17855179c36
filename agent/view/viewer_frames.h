/* Numbers the functions that the viewer tells apart: by name, and by the kind of code. */
#pragma once
#include "profile/profile.h"

struct viewer_frame {
	const char *name, *file; /* Borrowed from a profile. */
	const char *module;	 /* Empty, as is the file, if namesakes differ in it. */
	bool is_kernel;
};

/* All zeros is an empty table. */
struct viewer_frames {
	struct intern keys; /* The kind, a NUL, and the name. */
	VEC(struct viewer_frame) list;
	struct intern chains; /* The frames of a location, the outermost first. */
	struct buffer scratch;
};

/* Locations that differ only in address or line get the same id in `chains`. */
uint32_t viewer_frames_add(struct viewer_frames *frames, const struct profile *profile,
			   uint32_t location_id);
void viewer_frames_drop(struct viewer_frames *frames);

/* "native", "kernel", "note", or a runtime's name. */
static inline const char *viewer_frame_kind(const struct viewer_frames *frames, uint32_t frame)
{
	return intern_bytes(&frames->keys, frame);
}
