/*
 * The half of a window that sums its samples, and makes one profile of each type from them. Names
 * and labels are gathered in the first type's profile, and the others copy what they need.
 */
#pragma once
#include "collect/window.h"

void window_open_profiles(struct window *window, const struct sampling_options *options);
/* @named has an entry for each site. */
void window_fill_profiles(struct window *window, const struct named_site *named);
void window_free_profiles(struct window *window);
