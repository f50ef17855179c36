/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A task's cgroups, in either version. */
#pragma once
#include "bpf/memo.h"

#define MAX_CGROUP_DEPTH 64
#define MAX_CGROUP_HIERARCHIES 24

INLINE_FUNCTION const struct cgroup *parent_of(const struct cgroup *cgroup)
{
	const struct cgroup_subsys_state *parent = BPF_CORE_READ(cgroup, self.parent);
	return parent ? BPF_CORE_READ(parent, cgroup) : NULL;
}

INLINE_FUNCTION bool is_in_hierarchy(const struct cgroup *cgroup, __u64 hierarchy)
{
	return (__u64)BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy;
}

INLINE_FUNCTION const struct cgroup *pids_cgroup(const struct css_set *set)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
		return NULL;
	__u64 offset = bpf_core_field_offset(set->subsys) +
		       sizeof(void *) * bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id);
	const struct cgroup_subsys_state *state = NULL;
	bpf_probe_read_kernel((void *)&state, sizeof(void *), (const char *)set + offset);
	return BPF_CORE_READ(state, cgroup);
}

/* A task's cgroup in one hierarchy, or 0. */
GLOBAL_FUNCTION __u64 cgroup_of(__u64 task_address, __u64 hierarchy)
{
	const struct task_struct *task = (const void *)task_address;
	const struct css_set *set = BPF_CORE_READ(task, cgroups);
	if (!hierarchy)
		return (__u64)BPF_CORE_READ(set, dfl_cgrp);
	/* The usual case, and much quicker than the list of all hierarchies. */
	const struct cgroup *cgroup = pids_cgroup(set);
	if (cgroup && is_in_hierarchy(cgroup, hierarchy))
		return (__u64)cgroup;
	const struct list_head *head =
		(const void *)((const char *)set + bpf_core_field_offset(set->cgrp_links));
	const struct list_head *node = BPF_CORE_READ(head, next);
	for (int i = 0; i < MAX_CGROUP_HIERARCHIES && node != head; i++) {
		const struct cgrp_cset_link *link = NULL;
		link = (const void *)((const char *)node - bpf_core_field_offset(link->cgrp_link));
		cgroup = BPF_CORE_READ(link, cgrp);
		if (is_in_hierarchy(cgroup, hierarchy))
			return (__u64)cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

GLOBAL_FUNCTION int is_within_cgroup(__u64 task, __u64 hierarchy, __u64 id)
{
	const struct cgroup *cgroup = (const void *)cgroup_of(task, hierarchy);
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == id)
			return true;
		cgroup = parent_of(cgroup);
	}
	return false;
}

/*
 * The cgroup that says what a task is. On a hybrid host older runtimes join only the v1
 * hierarchies, so those come first.
 */
INLINE_FUNCTION const struct cgroup *workload_cgroup(__u64 task, __u64 *ret_id)
{
	const struct cgroup *cgroup = NULL;
	if (settings.legacy_hierarchy)
		cgroup = (const void *)cgroup_of(task, settings.legacy_hierarchy);
	if (cgroup && BPF_CORE_READ(cgroup, self.parent)) {
		*ret_id = BPF_CORE_READ(cgroup, kn, id) | LEGACY_CGROUP;
		return cgroup;
	}
	cgroup = (const void *)cgroup_of(task, 0);
	*ret_id = BPF_CORE_READ(cgroup, kn, id);
	return cgroup;
}

GLOBAL_FUNCTION int announce_cgroup(__u64 cgroup_address, __u64 id)
{
	struct cgroup_record *record = bpf_ringbuf_reserve(&records, sizeof(*record), 0);
	if (!record)
		return 0;
	record->header.type = RECORD_CGROUP;
	record->id = id;
	record->nr_names = 0;
	const struct cgroup *cgroup = (const void *)cgroup_address;
	for (int depth = 0; depth < MAX_CGROUP_NAMES; depth++) {
		const struct cgroup *parent = parent_of(cgroup);
		if (!parent)
			break;
		bpf_probe_read_kernel_str(record->names[depth], CGROUP_NAME_SIZE,
					  BPF_CORE_READ(cgroup, kn, name));
		record->nr_names = depth + 1;
		cgroup = parent;
	}
	/* At once: a short-lived container's files must be read while they are there. */
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	__u32 verdict = CGROUP_SAMPLED;
	bpf_map_update_elem(&cgroup_verdicts, &id, &verdict, BPF_NOEXIST);
	return 0;
}

/* The id of a task's cgroup, or 0 if the agent has dropped it. */
GLOBAL_FUNCTION __u64 sampled_cgroup_id(__u32 slot_index, __u64 task)
{
	struct slot *slot = slot_at(slot_index);
	__u64 id = 0;
	const struct cgroup *cgroup = workload_cgroup(task, &id);
	__u64 memo = memo_of(MEMO_CGROUP_IS_SAMPLED, id);
	if (!slot || recalls(slot, memo))
		return id;
	const __u32 *verdict = bpf_map_lookup_elem(&cgroup_verdicts, &id);
	if (!verdict)
		announce_cgroup((__u64)cgroup, id);
	else if (*verdict == CGROUP_DROPPED)
		return 0;
	else
		remember(slot, memo);
	return id;
}
