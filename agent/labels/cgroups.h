/* The cgroups that have been sampled lately, each with its workload. */
#pragma once
#include "labels/kernel_filter.h"
#include "labels/workload.h"

#define MAX_PUBLISHED_NAMES 32

struct sampled_cgroup {
	uint64_t id;
	struct workload *workload;
	uint64_t opened_ns, seen_ns;
	bool is_ours;	/* wick itself runs in it. */
	bool forgotten; /* By the kernel; its last samples may still come. */
	bool dropped;
	uint64_t dropped_version; /* Of the workload, at that time. */

	/* The labeler's own. */
	bool is_ruled_out;
	uint64_t judged_policy, judged_workload;       /* The versions that this holds for. */
	uint64_t published_names[MAX_PUBLISHED_NAMES]; /* Their hashes, then zeros. */
};

struct cgroups;

/* @on_change fires when a workload's labels have changed. A failure is logged. */
int cgroups_new(struct loop *loop, const struct workload_options *options,
		struct kernel_filter filter, uint64_t own_id, struct watch on_change,
		struct cgroups **ret);
void cgroups_free(struct cgroups *cgroups);
const struct workloads *cgroups_workloads(const struct cgroups *cgroups);

void cgroups_add(struct cgroups *cgroups, const struct cgroup_record *record);
/* NULL if the kernel's word of it was lost. */
struct sampled_cgroup *cgroups_find(struct cgroups *cgroups, uint64_t id, uint64_t sampled_ns);

/* Has the kernel drop its samples until its labels change, or cgroups_restore_all(). */
void cgroups_drop(struct cgroups *cgroups, struct sampled_cgroup *cgroup);
void cgroups_restore_all(struct cgroups *cgroups);

/* Call after each drain. */
void cgroups_forget_idle(struct cgroups *cgroups, uint64_t now);
