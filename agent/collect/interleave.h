/* Puts an interpreter's frames, which were walked first, in their places among the native ones. */
#pragma once
#include "collect/placement.h"

/* Each native frame that ran some of them gives way to those. */
void interleave_frames(struct placement *placement);
