/* Turns a placed sample's frames into its window's sites, and counts it there. */
#pragma once
#include "collect/pending.h"

void pending_add_to_window(const struct resolver_parts *parts, const struct placement *placement,
			   const struct pending *pending);
