/* Stacks as views see them: one frame for each function, inlined or not, known by its name. */
#pragma once
#include "profile/profile.h"

/* Frames go by name, with the kernel's apart: its `memcpy` is not libc's. Ids are dense. */
struct frame_list {
	uint32_t *items;
	size_t len, cap;
};

/* Replaces the content of @out. Leaf first. */
void frames_of_stack(const struct profile *profile, uint32_t stack, struct frame_list *out);

static inline uint32_t frame_id(uint32_t name, bool is_kernel)
{
	return 2 * name + is_kernel;
}

static inline size_t frame_id_limit(const struct profile *profile)
{
	return 2 * (size_t)intern_count(&profile->strings);
}

static inline const char *frame_name(const struct profile *profile, uint32_t frame)
{
	return profile_string(profile, frame / 2);
}

static inline bool frame_is_kernel(uint32_t frame)
{
	return frame % 2;
}
