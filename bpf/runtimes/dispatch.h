/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Leads the driver to the walker of the process's runtime. A new runtime is a case here. */
#pragma once
#include "bpf/runtimes/hotspot.h"
#include "bpf/runtimes/python.h"
#include "bpf/runtimes/ruby.h"
#include "bpf/runtimes/ruby_jit.h"
#include "bpf/runtimes/v8.h"

#define RUNTIME_IS(walk, wanted) (WALK_HAS_RUNTIME(wanted) && (walk)->runtime.kind == (wanted))

/* Before the first step. True if the thread has frames on the heap. */
WALK_INLINE bool runtime_begin(walk_slot slot, struct walk *walk)
{
	if (RUNTIME_IS(walk, RUNTIME_PYTHON))
		return python_begin(slot);
	if (RUNTIME_IS(walk, RUNTIME_JAVASCRIPT))
		return v8_begin(slot);
	if (RUNTIME_IS(walk, RUNTIME_JAVA))
		hotspot_begin(walk);
	if (RUNTIME_IS(walk, RUNTIME_RUBY))
		return ruby_begin(slot);
	return false;
}

WALK_INLINE void begin_frames_ahead(walk_slot slot, struct walk *walk)
{
	if (!runtime_begin(slot, walk))
		return;
	walk->state.next_kind = FRAME_RUNTIME;
	walk->max_native_frames = walk->max_frames;
	if (walk->max_frames > MAX_FRAMES_AHEAD)
		walk->max_frames = MAX_FRAMES_AHEAD;
}

/* One of those frames, or the one at a pc that the runtime claims. */
WALK_INLINE int runtime_step(walk_slot slot, struct walk *walk)
{
	if (RUNTIME_IS(walk, RUNTIME_PYTHON))
		return python_step(slot);
	if (RUNTIME_IS(walk, RUNTIME_JAVASCRIPT))
		return v8_step(slot);
	if (RUNTIME_IS(walk, RUNTIME_JAVA))
		return hotspot_step(slot);
	if (RUNTIME_IS(walk, RUNTIME_RUBY))
		return walk->state.next_kind == FRAME_RUNTIME ? ruby_step(slot)
							      : ruby_jit_step(slot);
	return WALK_UNSUPPORTED;
}

/* Before a walk is handed to the agent. */
WALK_INLINE void runtime_hand_over(struct walk *walk)
{
	walk->state.runtime_word = 0;
	if (RUNTIME_IS(walk, RUNTIME_JAVA))
		hotspot_note_epochs(walk);
}

WALK_INLINE bool runtime_claims(walk_slot slot, const struct walk *walk)
{
	const struct runtime_info *runtime = &walk->runtime;
	if (RUNTIME_IS(walk, RUNTIME_JAVASCRIPT))
		return v8_claims(slot, walk);
	return runtime->kind && (range_holds(&runtime->claims[0], walk->state.pc) ||
				 range_holds(&runtime->claims[1], walk->state.pc));
}
