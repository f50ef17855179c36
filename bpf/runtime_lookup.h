/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the language runtime of the current process, and starts the walk with its frames. */
#pragma once
#include "bpf/memo.h"
#include "bpf/scope.h"
#include "bpf/walkers.h"

/* Later than this after its fork, a process waits to be told of like any other. */
#define INHERITANCE_NS 10000000000ULL

/* A forked worker may end before the agent has heard of it. Its layout is its parent's. */
INLINE_FUNCTION const struct runtime_info *inherited_runtime(const struct slot *slot)
{
	const struct process_id *own = &slot->key.process;
	if (slot->value.last_ns - own->start_ns > INHERITANCE_NS)
		return NULL;
	const struct task_struct *task = current_task();
	const struct task_struct *parent = BPF_CORE_READ(task, real_parent, group_leader);
	if (BPF_CORE_READ(parent, mm, start_stack) != BPF_CORE_READ(task, mm, start_stack))
		return NULL;
	struct process_id id = { visible_pid((__u64)parent), own->exec_count,
				 BPF_CORE_READ(parent, start_time) };
	const struct runtime_info *runtime = bpf_map_lookup_elem(&runtimes, &id);
	__u32 safe = RUNTIME_HASHES_NAMES | RUNTIME_TELLS_HEIRS_APART;
	return runtime && runtime->traits & safe ? runtime : NULL;
}

/* After begin_user_walk() and begin_stack(). */
GLOBAL_FUNCTION int begin_runtime_walk(walk_slot index)
{
	struct slot *slot = slot_at(index);
	if (!slot)
		return 0;
	struct walk *walk = &slot->walk;
	walk->runtime.kind = RUNTIME_NONE;
	if (!settings.runtimes || !control.has_runtimes)
		return 0;
	const struct process_id *id = &slot->key.process;
	__u64 memo = memo_of(MEMO_HAS_NO_RUNTIME, process_subject(id));
	if (recalls(slot, memo))
		return 0;
	const struct runtime_info *runtime = bpf_map_lookup_elem(&runtimes, id);
	__u64 heir = runtime ? 0 : id->start_ns;
	if (!runtime)
		runtime = inherited_runtime(slot);
	if (!runtime)
		remember(slot, memo);
	if (!runtime || bpf_probe_read_kernel(&walk->runtime, sizeof(walk->runtime), runtime))
		return 0;
	walk->runtime.heir = heir;
	walk->thread_id = 0;
	if (walk->runtime.traits & RUNTIME_HEAP_PER_THREAD)
		walk->thread_id = visible_pid((__u64)current_task());
	slot->stack.runtime = walk->runtime.serial;
	walk->hash = hash_mix(walk->hash, walk->runtime.serial);
	begin_frames_ahead(index, walk);
	return 0;
}
