/* Places one pending sample's user stack, with the waits, runtimes and detours that this takes. */
#pragma once
#include "collect/pending.h"

/* Leaves the result in @placement; or returns -EAGAIN, but never at the last chance. */
int pending_place(const struct resolver_parts *parts, struct placement *placement,
		  struct pending *pending, bool is_last_chance);
