#include "profile/frames.h"

void frames_of_stack(const struct profile *profile, uint32_t stack, struct frame_list *out)
{
	size_t len;
	const uint32_t *locations = profile_stack(profile, stack, &len);
	out->len = 0;
	for (size_t depth = 0; depth < len; depth++) {
		const struct location *location = profile_location(profile, locations[depth]);
		bool is_kernel = profile_is_kernel(profile, location);
		for (size_t i = 0; i < location->nr_lines; i++) {
			uint32_t function = location->lines[i].function;
			vec_push(out,
				 frame_id(profile_function(profile, function)->name, is_kernel));
		}
	}
}
