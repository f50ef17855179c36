/* The maps by which the kernel drops samples before it reads their stacks. */
#pragma once
#include <bpf/bpf.h>
#include <stdint.h>
#include <string.h>

#include "bpf/records.h"

#define MAX_CGROUPS 4096
#define MAX_DROPPED_PROCESSES 2048

struct kernel_filter {
	int cgroup_verdicts_fd, dropped_processes_fd;
	volatile struct control *control;
};

static inline void kernel_filter_judge(const struct kernel_filter *filter, uint64_t cgroup_id,
				       enum cgroup_verdict verdict)
{
	uint32_t value = verdict;
	bpf_map_update_elem(filter->cgroup_verdicts_fd, &cgroup_id, &value, BPF_ANY);
	note_map_change(filter->control);
}

/* The kernel announces it again at its next sample. */
static inline void kernel_filter_forget(const struct kernel_filter *filter, uint64_t cgroup_id)
{
	bpf_map_delete_elem(filter->cgroup_verdicts_fd, &cgroup_id);
	note_map_change(filter->control);
}

static inline void kernel_filter_drop(const struct kernel_filter *filter,
				      const struct count_key *key, uint32_t kept_types)
{
	struct drop_condition condition = { key->cgroup_id, .kept_types = kept_types };
	memcpy(condition.process_name, key->process_name, THREAD_NAME_SIZE);
	bpf_map_update_elem(filter->dropped_processes_fd, &key->process, &condition, BPF_ANY);
	filter->control->has_dropped_processes = true;
}

static inline void kernel_filter_restore(const struct kernel_filter *filter,
					 const struct process_id *id)
{
	bpf_map_delete_elem(filter->dropped_processes_fd, id);
}
