/*
 * The part of a late walk that leads through a JIT's frames. Their walker reads the process, which
 * the loop's thread must not, so a worker takes the walk as far as the next native frame.
 */
#pragma once
#include "collect/placement.h"

struct detour;

/*
 * Goes on from where @placement was claimed. *@owner is NULL for a sample's first. @miss must stay
 * until detour_release(). The workers' on_progress fires when it has arrived.
 */
void detour_start(struct detour **owner, const struct placement *placement,
		  const struct miss_record *miss);
bool detour_is_under_way(const struct detour *detour);

/* The walk so far, which goes on from @ret_state if it ends in WALK_MISS. Both are borrowed. */
struct raw_stack detour_progress(const struct detour *detour, const struct walk_state **ret_state);

/* Frees @memory, which holds the miss, as soon as no worker reads it. Takes a NULL @detour. */
void detour_release(struct detour *detour, void *memory);
