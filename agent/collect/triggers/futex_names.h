/* The kernel sees every futex alike, but the functions that call it say what it is for. */
#pragma once
#include "profile/profile.h"

/* Whether @stack waits for a lock or releases one. Where its names do not say, @looks_like_lock. */
bool futex_is_lock(const struct profile *profile, uint32_t stack, bool looks_like_lock);

/* Whether the name of a function at @location contains one of @parts, which end with NULL. */
bool location_has_name_with(const struct profile *profile, uint32_t location,
			    const char *const *parts);
